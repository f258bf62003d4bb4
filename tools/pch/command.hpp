// Precompiled: other people's headers that most of the command includes.
#include <Eigen/Core>
#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <iostream>
