// What each command tells its reader on standard error.
#pragma once

#include "bbpflow/report/longtail.hpp"
#include "bbpflow/report/tables.hpp"

namespace bbpflow::cli {

/// Before the work, which may be long.
void print_caveat(const std::string& caveat);

void print_summary(const FrameState& start, const FlowPath& path);
void print_summary(const FrameState& start, const SimulationOptions& options,
                   const LearningCurve& curve);
void print_summary(const MeanFieldPath& path);
void print_summary(const VolterraProblem& problem, const Policy& policy,
                   const VolterraCurve& curve);
void print_summary(const FrameState& state, const SpectrumComparison& comparison);
void print_summary(const FrameState& start, const ExitComparison& comparison, double end);
void print_summary(const ControlSolution& solution,
                   const std::optional<Confirmation>& confirmation);
void print_summary(const CheckReport& report);
void print_summary(const LongTailComparison& comparison);

void print_summary(const CampaignWork& work, Share share);
void print_summary(const CampaignResult& result);

} // namespace bbpflow::cli
