// What lies between a bulk's outer edges: its gaps, and its density.
#pragma once

#include "bbpflow/spectra/spectrum.hpp"
#include "spectra/dyson/gap.hpp"

namespace bbpflow::detail {

/// Where a band lies when the noise is weak, and about half its half-width.
struct Band {
  double centre;
  double spread;
};

/// The gap that holds x, if there is one.
std::optional<Gap> gap_at(const DysonEquation& equation, double x, double height,
                          std::optional<double> floor);

/// The gaps between `low` and `high`, descending, that part neighbours among the descending bands.
std::vector<Gap> inner_gaps(const DysonEquation& equation, const std::vector<Band>& bands,
                            double low, double high, std::optional<double> floor);

/// Rounding hides the density of such a band, and sample_density() leaves it out.
bool is_atom(const DysonEquation& equation, double low, double high);

/// At least about `points` values over the bands between `edges`, crowded towards the edges. `read`
/// gives the density and slope from the solution.
std::vector<DensityPoint>
sample_density(const DysonEquation& equation, const std::vector<double>& edges, Index points,
               const std::function<DensityPoint(const ComplexPoint&)>& read);

} // namespace bbpflow::detail
