// How far a predicted spectrum is from the medians of sampled ones.
#pragma once

#include "support/testing.hpp"

namespace bbpflow::test {

inline double largest(const std::vector<double>& errors) {
  return list(errors).lpNorm<Eigen::Infinity>();
}

inline double root_mean_square(const std::vector<double>& errors) {
  return list(errors).norm() / std::sqrt(errors.size());
}

/// The errors of several states.
struct Agreement {
  std::vector<double> roots;
  std::vector<double> residues;
  std::vector<double> edges;
  std::vector<double> densities;

  void add(const FrameState& state, MatrixKind matrix, Index samples, Index probes) {
    const SpectrumComparison found =
        compare_spectra(
            state,
            {.matrix = matrix, .probe = {.samples = samples, .seed = seed()}, .probes = probes})
            .value();
    const SpectrumAgreement errors = agreement(found);
    for (const SpectrumAgreement::Root& root : errors.roots) {
      roots.push_back(root.value.error());
      residues.push_back(root.residue.error());
    }
    edges.push_back(errors.edge.error());
    densities.push_back(found.density_distance.value());
  }
};

} // namespace bbpflow::test
