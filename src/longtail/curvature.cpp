#include "longtail/curvature.hpp"

#include "core/random.hpp"

namespace bbpflow::detail {
namespace {

constexpr Index projection_batches = 32;

SymmetricOperator class_hessian(const CurvatureMeter& meter, Index rarity) {
  const LongTailedSet& set = meter.set;
  std::vector<ImageBatch> batches;
  for_each_chunk(set.members(set.data().classes - 1 - rarity), evaluation_batch,
                 [&](std::span<const Index> places) {
                   set.fill(set.data().train, places, nullptr, batches.emplace_back());
                 });
  return meter.learner.hessian(batches);
}

double trace_of(const CurvatureMeter& meter, const SymmetricOperator& hessian) {
  return estimate_trace(hessian,
                        {.probes = meter.options.probes, .seed = meter.seed, .deflation = 32})
      .value;
}

void project_updates(const CurvatureMeter& meter, const std::vector<Vector>& directions,
                     std::vector<ClassCurvature>& curvatures) {
  const auto add = [](Projection& sum, const Vector& update, const Vector& direction) {
    const double length = update.dot(direction) / std::sqrt(projection_batches);
    sum = {std::hypot(sum.length, length),
           std::hypot(sum.cosine, length == 0 ? 0 : length / update.norm())};
  };
  const LongTailedSet& set = meter.set;
  ImageBatch batch;
  for (std::uint32_t number = 0; number < projection_batches; ++number) {
    std::vector<Index> places = set.shuffled({meter.seed, 0, Purpose::probe, number});
    places.resize(std::min(meter.options.batch, set.size()));
    set.fill(set.data().train, places, nullptr, batch);
    const auto [gradient, orthogonalized] = meter.learner.updates(batch);
    for (std::size_t i = 0; i < directions.size(); ++i) {
      add(curvatures[i].sgd, gradient, directions[i]);
      add(curvatures[i].muon, orthogonalized, directions[i]);
    }
  }
}

} // namespace

double CurvatureMeter::trace_of_rarest() const {
  return trace_of(*this, class_hessian(*this, 0));
}

std::vector<ClassCurvature> CurvatureMeter::measure(double rarest_trace) const {
  std::vector<ClassCurvature> curvatures;
  std::vector<Vector> directions;
  for (Index rarity = 0; rarity < std::min(options.hessians, set.data().classes); ++rarity) {
    const SymmetricOperator hessian = class_hessian(*this, rarity);
    const auto extreme = [&](EigenpairOptions::End end) {
      return extreme_eigenpairs(hessian, {.end = end, .tolerance = 1e-4, .seed = seed}).value();
    };
    const EigenpairSet lowest = extreme(EigenpairOptions::End::smallest);
    directions.emplace_back(lowest.vectors.col(0));
    curvatures.push_back(
        {.largest = extreme(EigenpairOptions::End::largest).values[0],
         .smallest = lowest.values[0],
         .trace = rarity == 0 ? rarest_trace : trace_of(*this, hessian),
         .density = lanczos_density(hessian, {.probes = 2, .steps = 48, .seed = seed})});
  }
  project_updates(*this, directions, curvatures);
  return curvatures;
}

} // namespace bbpflow::detail
