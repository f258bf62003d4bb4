// Precompiled: what every test file includes.
#include "support/testing.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>
