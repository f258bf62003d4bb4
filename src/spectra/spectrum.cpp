#include "bbpflow/spectra/spectrum.hpp"

#include "core/require.hpp"

namespace bbpflow {

const char* matrix_name(MatrixKind matrix) {
  return std::array{"weight", "gradient", "hessian"}.at(static_cast<std::size_t>(matrix));
}

const Outlier* Spectrum::branch(Index mode) const {
  if (mode >= margins.size() || margins[mode] <= 0) {
    return nullptr;
  }
  if (!lower_threshold) {
    const auto found = std::ranges::find(outliers, mode, &Outlier::mode);
    return found == outliers.end() ? nullptr : &*found;
  }
  const auto claim = [&](const Outlier& outlier) {
    const double mass = outlier.value < *lower_threshold ? outlier.residual_mass[mode] : 0;
    return std::pair(std::min(mass, contact_mass), -outlier.value);
  };
  const auto found = std::ranges::max_element(outliers, {}, claim);
  return found == outliers.end() ? nullptr : &*found;
}

SpectrumDistance branch_distance(const Spectrum& a, const Spectrum& b) {
  detail::require(a.matrix == b.matrix && a.margins.size() == b.margins.size(), "spectra",
                  "must be of one matrix, with the same modes");
  const double unit = a.threshold - a.lower_threshold.value_or(0);
  SpectrumDistance distance;
  for (Index mode = 0; mode < a.margins.size(); ++mode) {
    distance.labels += (a.margins[mode] > 0) != (b.margins[mode] > 0) ? 1 : 0;
    const Outlier* one = a.branch(mode);
    const Outlier* other = b.branch(mode);
    if (one != nullptr && other != nullptr && unit > 0) {
      distance.root =
          std::max(distance.root.value_or(0), std::abs(one->value - other->value) / unit);
      distance.residue =
          std::max(distance.residue.value_or(0), std::abs(one->residue - other->residue));
    }
  }
  return distance;
}

} // namespace bbpflow
