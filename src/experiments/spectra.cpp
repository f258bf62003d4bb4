#include "bbpflow/spectra/gradient.hpp"
#include "bbpflow/spectra/hessian.hpp"
#include "bbpflow/spectra/weight.hpp"
#include "core/replica_loop.hpp"
#include "core/singular_system.hpp"
#include "experiments/sampling.hpp"
#include "model/shape.hpp"
#include "simulate/crew.hpp"

namespace bbpflow {
namespace {

using End = EigenpairOptions::End;

/// Every eigenpair beyond the threshold at one end, and at least one within.
EigenpairSet beyond(const SampledHessian& hessian, End end, const Spectrum& theory,
                    const Probe& probe) {
  const auto is_beyond = [&](double value) {
    return end == End::largest ? value > theory.threshold : value < theory.lower_threshold;
  };
  const auto expected = std::ranges::count_if(theory.outliers, is_beyond, &Outlier::value);
  for (Index count = expected + 3;; count *= 2) {
    const EigenpairOptions options{.end = end,
                                   .count = std::min(count, hessian.size()),
                                   .tolerance =
                                       probe.precision == Precision::float32 ? 1e-4 : 1e-5};
    EigenpairSet pairs = extreme_eigenpairs(hessian, options).value();
    const Index found = std::ranges::count_if(pairs.values, is_beyond);
    if (found < count) {
      return {pairs.values.head(found), pairs.vectors.leftCols(found)};
    }
  }
}

Spectrum sample_hessian(const SampledHessian& hessian, const Student& student, const Probe& probe,
                        const Spectrum& theory, bool both_sides) {
  HessianEigenpairs pairs{
      .mass_on_one_input = [&](const Vector& v) { return hessian.mass_on_one_input(v); }};
  if (hessian.size() <= detail::largest_dense_hessian) {
    std::tie(pairs.values, pairs.vectors) = hessian.diagonalize();
  } else {
    const EigenpairSet left = beyond(hessian, End::smallest, theory, probe);
    const EigenpairSet right = both_sides ? beyond(hessian, End::largest, theory, probe)
                                          : EigenpairSet{.vectors = Matrix(hessian.size(), 0)};
    pairs.values.resize(left.values.size() + right.values.size());
    pairs.vectors.resize(hessian.size(), pairs.values.size());
    pairs.values << right.values, left.values.reverse();
    pairs.vectors << right.vectors, left.vectors.rowwise().reverse();
  }
  return sampled_hessian_spectrum(student, pairs, theory);
}

/// The largest gap between the measure's distribution function and the theory's, at its points.
double kolmogorov_distance(const Spectrum& theory, const SpectralMeasure& measure) {
  double distance = 0;
  double below = 0;
  Index next = 0;
  for (const DensityPoint& point : theory.density) {
    for (; next < measure.values.size() && measure.values[next] <= point.value; ++next) {
      below += measure.weights[next];
    }
    distance = std::max(distance, std::abs(below - point.cumulative));
  }
  return distance;
}

/// The gradient is D W, with D the inputs' covariance weighted by the residuals. Its bulk is that
/// of D (W - Theta M^T) beside the teacher. More neurons along the teacher, which a stronger
/// teacher cancels, leave D as it is and give D Theta.
Spectrum sample_gradient_with_bulk(const detail::AnyBackend& backend, const FrameState& state,
                                   const Probe& probe, const Spectrum& theory) {
  const Index modes = state.modes();
  const auto width = static_cast<double>(state.width());
  const double growth = std::sqrt(1 + (static_cast<double>(modes) / width));
  const Vector lengths = (width * state.teacher().strengths()).cwiseSqrt();
  Matrix wider(state.factor().rows(), state.width() + modes);
  wider << state.factor(), Matrix::Identity(wider.rows(), modes) * lengths.asDiagonal();
  const Student student(Teacher(2 * state.teacher().strengths()), state.dim(), growth * wider);
  const Matrix both = growth * detail::gradient_on(backend, student, probe);

  const Matrix gradient = both.leftCols(state.width());
  const Matrix bulk = gradient - both.rightCols(modes) * lengths.cwiseInverse().asDiagonal() *
                                     state.factor().topRows(modes);
  Spectrum spectrum = sampled_gradient_spectrum(state, gradient, theory);
  spectrum.bulk = detail::thin_svd(bulk.bottomRows(bulk.rows() - modes)).values;
  return spectrum;
}

struct Sample {
  Spectrum spectrum;
  SpectralMeasure measure;
};

Sample sample_with_measure(const detail::AnyBackend& backend, const FrameState& state,
                           const Probe& probe, const Spectrum& theory) {
  const auto evenly = [](const Vector& values, Index total) {
    return SpectralMeasure{values, Vector::Constant(values.size(), 1 / static_cast<double>(total))};
  };
  if (theory.matrix == MatrixKind::gradient) {
    const Spectrum spectrum = sample_gradient_with_bulk(backend, state, probe, theory);
    return {spectrum, evenly(spectrum.bulk, state.width())};
  }
  const SampledHessian hessian = detail::hessian_on(backend, state, probe);
  const Spectrum spectrum = sample_hessian(hessian, state, probe, theory, true);
  const StochasticOptions stochastic{.probes = 4, .steps = 150, .seed = probe.seed + probe.draw};
  return {spectrum, spectrum.eigenvalues.size() > 0
                        ? evenly(spectrum.eigenvalues, hessian.size())
                        : lanczos_density({hessian.size(), hessian}, stochastic)};
}

} // namespace

namespace detail {

Footprint probe_footprint(MatrixKind matrix, const FrameState& state, const Probe& probe) {
  return matrix == MatrixKind::weight     ? Footprint{}
         : matrix == MatrixKind::gradient ? gradient_footprint(state, probe)
                                          : hessian_footprint(state, probe);
}

Spectrum sample_on(const AnyBackend& backend, const Student& student, const Probe& probe,
                   const Spectrum& theory, bool both_sides) {
  if (theory.matrix == MatrixKind::gradient) {
    return sampled_gradient_spectrum(student.state, gradient_on(backend, student, probe), theory);
  }
  return theory.matrix == MatrixKind::weight ? theory
                                             : sample_hessian(hessian_on(backend, student, probe),
                                                              student, probe, theory, both_sides);
}

} // namespace detail

Result<EigenpairSet> extreme_eigenpairs(const SampledHessian& hessian, EigenpairOptions options) {
  const Index rows = hessian.occupied_rows();
  const Index width = hessian.size() / hessian.dim();
  if (options.start.size() == 0 && 10 * rows <= hessian.dim() && options.count <= rows * width) {
    const auto on_block = [&](const Vector& x) -> Vector {
      return hessian.block_times(Eigen::Map<const Matrix>(x.data(), rows, width)).reshaped();
    };
    if (const auto guess = extreme_eigenpairs({rows * width, on_block}, options); guess.ok()) {
      // Values repeat only by a symmetry among the neurons, which the block shares.
      const Vector& values = guess.value().values;
      const Index pairs = values.size() - 1;
      options.distinct |= ((values.head(pairs) - values.tail(pairs)).array().abs() >
                           30 * options.tolerance * values.lpNorm<Eigen::Infinity>())
                              .all();
      options.start = Vector::Zero(hessian.size());
      const Vector mixture = guess.value().vectors.rowwise().sum();
      options.start.reshaped(hessian.dim(), width).topRows(rows) = mixture.reshaped(rows, width);
    }
  }
  return extreme_eigenpairs({hessian.size(), hessian}, options);
}

const char* law_name(InputLaw law) {
  return std::array{"annealed", "quenched", "gaussian"}.at(static_cast<std::size_t>(law));
}

Result<Spectrum> predict_spectrum(MatrixKind matrix, const FrameState& state,
                                  const TheoryOptions& options) {
  if (matrix == MatrixKind::weight) {
    return {weight_spectrum(state), {}};
  }
  return matrix == MatrixKind::gradient ? gradient_spectrum(state, {options})
                                        : hessian_spectrum(state, {options});
}

Spectrum sample_spectrum(const Student& student, const Probe& probe, const Spectrum& theory) {
  const detail::Crew crew(detail::as_batch(probe), 1,
                          detail::probe_footprint(theory.matrix, student.state, probe));
  return detail::sample_on(crew.lone_backend(), student, probe, theory, true);
}

Result<SpectrumComparison> compare_spectra(const FrameState& state, const SpectrumOptions& options,
                                           const std::function<void(double)>& progress) {
  detail::require(options.matrix != MatrixKind::weight, "matrix",
                  "the weights have no samples to compare");
  detail::require_between("probes", options.probes, 0, 100'000);
  detail::require(options.law != InputLaw::quenched || options.probes <= 1, "probes",
                  "a quenched theory describes one probe");
  detail::require(options.law != InputLaw::gaussian || options.matrix == MatrixKind::gradient,
                  "law", "the Hessian's bulk has no edge under the plain Gaussian law");
  Probe probe = options.probe;
  probe.samples = sample_count(probe.samples, state.dim());
  std::optional<detail::Crew> crew;
  if (options.probes > 0) {
    crew.emplace(detail::as_batch(probe), options.probes,
                 detail::probe_footprint(options.matrix, state, probe));
  }

  TheoryOptions settings{.samples = probe.samples, .density_points = options.density_points};
  if (options.law == InputLaw::quenched) {
    settings.inputs = probe_inputs(state, probe);
  }
  const auto theory = options.matrix == MatrixKind::gradient
                          ? gradient_spectrum(state, {settings, options.law == InputLaw::gaussian})
                          : hessian_spectrum(state, {.theory = settings,
                                                     .nodes = options.nodes,
                                                     .outermost = options.outermost});
  SpectrumComparison result{
      .theory = theory.partial(), .samples = probe.samples, .law = options.law};
  if (!theory.ok() || !crew) {
    return {std::move(result), theory.status()};
  }

  detail::SharedProgress shown(progress, static_cast<double>(options.probes));
  std::vector<std::pair<double, double>> points;
  detail::for_each_replica(
      options.probes, *crew,
      [&](Index number, const detail::AnyBackend& backend) {
        Probe own = probe;
        own.draw += number;
        shown.add(1);
        return sample_with_measure(backend, state, own, result.theory);
      },
      [&](Sample sample) {
        for (Index j = 0; j < sample.measure.values.size(); ++j) {
          points.emplace_back(sample.measure.values[j],
                              sample.measure.weights[j] / static_cast<double>(options.probes));
        }
        result.sampled.push_back(std::move(sample.spectrum));
      });
  result.sampled_density = SpectralMeasure::of(std::move(points));
  if (!result.theory.density.empty()) {
    result.density_distance = kolmogorov_distance(result.theory, result.sampled_density);
  }
  return {std::move(result), {}};
}

SpectrumAgreement agreement(const SpectrumComparison& comparison) {
  const Spectrum& theory = comparison.theory;
  const Index count = std::ssize(theory.outliers);
  detail::require(!theory.edges.empty() && !comparison.sampled.empty() &&
                      std::ranges::all_of(comparison.sampled,
                                          [&](const Spectrum& sample) {
                                            return sample.eigenvalues.size() >=
                                                   std::max<Index>(count, 1);
                                          }),
                  "comparison", "needs a bulk, and probes whose values are all known");
  const bool two_sided = theory.matrix == MatrixKind::hessian;
  const double low = two_sided ? theory.edges.front() : 0;
  const double high = theory.edges.back();
  const auto sampled = [&](const auto& read) {
    std::vector<double> values;
    std::ranges::transform(comparison.sampled, std::back_inserter(values), read);
    return median(values);
  };
  const auto position = [&](double predicted, const auto& read) {
    const Estimate value = sampled(read);
    return SampledValue{predicted, value, two_sided ? high - low : value.value};
  };

  SpectrumAgreement found;
  Index above = 0;
  for (Index j = 0; j < count; ++j) {
    const Outlier& root = theory.outliers[j];
    above += root.value > high ? 1 : 0;
    const auto value = [&](const Spectrum& sample) {
      return sample.eigenvalues[root.value > high ? j : sample.eigenvalues.size() - count + j];
    };
    const auto residue = [&](const Spectrum& sample) {
      const auto own = std::ranges::find(sample.outliers, value(sample), &Outlier::value);
      return own == sample.outliers.end() ? 0 : own->residue;
    };
    if (std::max(root.value - high, low - root.value) > (high - low) / 5) {
      found.roots.push_back({j, position(root.value, value), {root.residue, sampled(residue)}});
    }
  }
  found.edge = position(high, [&](const Spectrum& sample) {
    return two_sided ? sample.eigenvalues[above] : sample.bulk[0];
  });
  return found;
}

} // namespace bbpflow
