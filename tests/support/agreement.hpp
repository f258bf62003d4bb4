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

/// Positions are relative to the sample's for the gradient, and to the bulk's width for the
/// Hessian. A root counts if it is a fifth of the top edge, or of that width, outside the bulk.
struct Agreement {
  std::vector<double> roots;
  std::vector<double> residues;
  std::vector<double> edges; ///< the top one, against the first sampled value that no root explains
  std::vector<double> densities;

  void add(const FrameState& state, MatrixKind matrix, Index samples, Index probes) {
    const SpectrumComparison found =
        compare_spectra(
            state,
            {.matrix = matrix, .probe = {.samples = samples, .seed = seed()}, .probes = probes})
            .value();
    const Spectrum& theory = found.theory;
    const double low = theory.lower_threshold ? theory.edges.front() : 0;
    const double high = theory.edges.back();
    const auto sampled = [&](const auto& read) {
      std::vector<double> values;
      std::ranges::transform(found.sampled, std::back_inserter(values), read);
      return median(values).value;
    };
    const auto error = [&](double predicted, double value) {
      return (predicted - value) / (theory.lower_threshold ? high - low : value);
    };
    const Index count = std::ssize(theory.outliers);
    for (Index j = 0; j < count; ++j) {
      const Outlier& root = theory.outliers[j];
      if (std::max(root.value - high, low - root.value) > (high - low) / 5) {
        // Roots pair with sampled values by their rank from the outside.
        const auto rank = [&](Index size) { return root.value > high ? j : size - count + j; };
        roots.push_back(error(root.value, sampled([&](const Spectrum& sample) {
                                return sample.eigenvalues[rank(sample.eigenvalues.size())];
                              })));
        residues.push_back(root.residue - sampled([&](const Spectrum& sample) {
                             const auto own = std::ranges::find(
                                 sample.outliers,
                                 sample.eigenvalues[rank(sample.eigenvalues.size())],
                                 &Outlier::value);
                             return own == sample.outliers.end() ? 0 : own->residue;
                           }));
      }
    }
    const Index above = (each_outlier(theory, &Outlier::value).array() > high).count();
    edges.push_back(error(high, sampled([&](const Spectrum& sample) {
                            return theory.lower_threshold ? sample.eigenvalues[above]
                                                          : sample.bulk[0];
                          })));
    densities.push_back(found.density_distance.value());
  }
};

} // namespace bbpflow::test
