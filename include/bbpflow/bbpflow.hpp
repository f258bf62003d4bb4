// The whole library.
#pragma once

#include "bbpflow/core/files.hpp"
#include "bbpflow/core/ranks.hpp"
#include "bbpflow/core/version.hpp"
#include "bbpflow/dynamics/flow.hpp"
#include "bbpflow/experiments/campaign.hpp"
#include "bbpflow/experiments/exits.hpp"
#include "bbpflow/model/state_file.hpp"
#include "bbpflow/report/figures.hpp"
#include "bbpflow/report/result_folder.hpp"
#include "bbpflow/report/tables.hpp"
#include "bbpflow/simulate/simulation.hpp"
#include "bbpflow/spectra/gradient.hpp"
#include "bbpflow/spectra/hessian.hpp"
#include "bbpflow/spectra/labels.hpp"
#include "bbpflow/spectra/outliers.hpp"
#include "bbpflow/spectra/weight.hpp"
