// What each command tells its reader on standard error.
#pragma once

#include "bbpflow/experiments/exits.hpp"

namespace bbpflow::cli {

const char* engine_name(Engine engine);

void print_summary(const FrameState& start, const FlowPath& path);
void print_summary(const FrameState& start, const SimulationOptions& options,
                   const LearningCurve& curve);
void print_summary(const FrameState& state, const Spectrum& spectrum);
void print_summary(const FrameState& start, const ExitComparison& comparison, double end);

} // namespace bbpflow::cli
