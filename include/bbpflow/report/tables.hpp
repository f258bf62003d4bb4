// Results as the command line writes them; docs/formats.md lists the columns. Modes and replicas
// count from 1 here.
#pragma once

#include "bbpflow/experiments/campaign.hpp"
#include "bbpflow/report/table.hpp"

namespace bbpflow {

[[nodiscard]] Table flow_table(const FlowPath& path, Index modes);
[[nodiscard]] Table curve_table(const LearningCurve& curve, Index modes);
[[nodiscard]] std::string spectrum_json(const Spectrum& spectrum);

/// A row for each mode.
[[nodiscard]] Table exit_table(const ExitComparison& comparison);
/// A row for each replica and mode.
[[nodiscard]] Table replica_exit_table(const ExitComparison& comparison);
/// A row for each time a mode enters or leaves the bulk.
[[nodiscard]] Table crossing_table(const ExitComparison& comparison);
/// A row for each spectrum: the edge, the deciles of the eigenvalues below the threshold, and each
/// visible mode's branch and residue.
[[nodiscard]] Table branch_table(const std::vector<TimedSpectrum>& spectra);

/// What a reader of the point's numbers must know: a failure, or that the flow does not apply.
[[nodiscard]] std::string remark(const PointResult& point);

// A campaign's tables begin with the point's number and labels.

/// A row for each point, with its count of diverged replicas.
[[nodiscard]] Table point_table(const CampaignResult& result);
/// A row for each point, report and observable.
[[nodiscard]] Table curve_table(const CampaignResult& result);
/// A row for each point that has exit times, and each mode.
[[nodiscard]] Table exit_table(const CampaignResult& result);

} // namespace bbpflow
