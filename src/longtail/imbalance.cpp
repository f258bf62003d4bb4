#include "bbpflow/longtail/imbalance.hpp"

#include "core/require.hpp"

namespace bbpflow {
namespace {

using detail::require;

Eigen::ArrayXd positive_counts(const std::vector<Index>& counts) {
  return Eigen::ArrayXd::NullaryExpr(std::ssize(counts), [&](Index c) {
    require(counts[c] > 0, "counts", "class {} has no samples", c);
    return static_cast<double>(counts[c]);
  });
}

} // namespace

std::vector<Index> class_counts(Index classes, Index largest, double imbalance) {
  detail::require_between("classes", classes, 2, most_classes);
  detail::require_between("largest_class", largest, 1, 4'000'000'000);
  detail::require_between("imbalance", imbalance, 1, 1e12);
  std::vector<Index> counts;
  for (Index c = 0; c < classes; ++c) {
    const double share =
        std::pow(imbalance, -static_cast<double>(c) / static_cast<double>(classes - 1));
    // A whole number must not lose one to rounding.
    counts.push_back(static_cast<Index>(static_cast<double>(largest) * share * (1 + 1e-14)));
    require(counts.back() > 0, "imbalance",
            "leaves class {} of {} with no samples; it may be at most the largest class, {}", c + 1,
            classes, largest);
  }
  return counts;
}

Vector class_balanced_weights(const std::vector<Index>& counts, double beta) {
  require(beta >= 0 && beta < 1, "cb_beta", "must lie in [0, 1), but is {}", beta);
  const Vector weights = positive_counts(counts).unaryExpr(
      [&](double count) { return -1 / std::expm1(count * std::log(beta)); });
  return weights / weights.mean();
}

Vector logit_shifts(const std::vector<Index>& counts, double tau) {
  detail::require_between("la_tau", tau, 0, 100);
  const Eigen::ArrayXd sizes = positive_counts(counts);
  return tau * (sizes / sizes.sum()).log();
}

Vector group_means(const Vector& by_class) {
  const Index classes = by_class.size();
  require(classes >= 3, "classes", "Many, Medium and Few need three, but there are {}", classes);
  const Index many = ((3 * classes) + 5) / 10;
  const Index not_few = ((6 * classes) + 5) / 10;
  return Eigen::Vector4d(by_class.head(many).mean(), by_class.segment(many, not_few - many).mean(),
                         by_class.tail(classes - not_few).mean(), by_class.mean());
}

} // namespace bbpflow
