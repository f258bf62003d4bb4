// Results as the command line writes them; docs/formats.md lists the columns. Modes and replicas
// count from 1 here.
#pragma once

#include "bbpflow/control/schedules.hpp"
#include "bbpflow/experiments/campaign.hpp"
#include "bbpflow/experiments/check.hpp"
#include "bbpflow/report/table.hpp"

namespace bbpflow {

[[nodiscard]] Table flow_table(const FlowPath& path, Index modes);
[[nodiscard]] Table curve_table(const LearningCurve& curve, Index modes);
[[nodiscard]] Table curve_table(const MeanFieldPath& path, Index modes);
/// With an equation, also its forcing and kernel; with the scales at each point, also those.
[[nodiscard]] Table curve_table(const VolterraCurve& curve,
                                const std::optional<VolterraEquation>& equation = {},
                                const std::vector<Vector>& scales = {});
/// A row for each mode of a model, or beyond 1,000 for some that are evenly spaced in the
/// logarithm.
[[nodiscard]] Table mode_table(const VolterraProblem& problem, const VolterraState& state);
/// A row for each block.
[[nodiscard]] Table front_table(const Teacher& teacher, const Front& front, double exponent);
[[nodiscard]] Table coefficient_table(const ModeCoefficients& coefficients);

/// Its validity indicators.
[[nodiscard]] std::string curve_json(const MeanFieldPath& path);
/// Those, with the solver's error, the noise floor, the stability limit and the last front.
[[nodiscard]] std::string curve_json(const VolterraProblem& problem, const Policy& policy,
                                     const VolterraCurve& curve);

/// A file that Schedule::read takes.
[[nodiscard]] Table schedule_table(const Schedule& schedule);
[[nodiscard]] Table knot_table(const Schedule& schedule, const std::vector<KnotDiagnostics>& knots);
/// A row for each knot and exponent.
[[nodiscard]] Table energy_table(const Schedule& schedule,
                                 const std::vector<KnotDiagnostics>& knots);
[[nodiscard]] std::string control_json(const Result<ControlSolution>& result,
                                       const std::optional<Confirmation>& confirmation);

[[nodiscard]] Table check_table(const CheckReport& report);
[[nodiscard]] std::string check_json(const CheckReport& report);

[[nodiscard]] std::string spectrum_json(const SpectrumComparison& comparison);
/// A row for each point of the predicted density.
[[nodiscard]] Table density_table(const Spectrum& spectrum);
/// A row for each bin of the sampled density, across the predicted bulk.
[[nodiscard]] Table histogram_table(const SpectrumComparison& comparison);
/// A row for each outlier of the theory and of each probe.
[[nodiscard]] Table outlier_table(const SpectrumComparison& comparison);

// These take one comparison for each matrix.

/// A row for each mode.
[[nodiscard]] Table exit_table(const std::vector<ExitComparison>& comparisons);
/// A row for each replica and mode.
[[nodiscard]] Table replica_exit_table(const std::vector<ExitComparison>& comparisons);
/// A row for each time a mode enters or leaves the bulk.
[[nodiscard]] Table crossing_table(const std::vector<ExitComparison>& comparisons);
/// A row for each outlier of each spectrum that was kept.
[[nodiscard]] Table outlier_table(const std::vector<ExitComparison>& comparisons);
/// A row for each spectrum on a reused probe.
[[nodiscard]] Table reuse_table(const std::vector<ExitComparison>& comparisons);

/// A row for each spectrum: the edges, the deciles of the values between the thresholds, and each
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
