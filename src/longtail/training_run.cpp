#include "longtail/training_run.hpp"

#include "core/random.hpp"

#include <fmt/core.h>

#include <chrono>
#include <numeric>

namespace bbpflow::detail {
namespace {

using Stopwatch = std::chrono::steady_clock;

constexpr Index evaluation_batch = 512;
constexpr Index projection_batches = 32;

double seconds_since(Stopwatch::time_point start) {
  return std::chrono::duration<double>(Stopwatch::now() - start).count();
}

double rate_share(RateSchedule schedule, Index epoch, Index epochs) {
  const double done = static_cast<double>(epoch) / static_cast<double>(epochs);
  if (schedule == RateSchedule::steps) {
    return done >= 0.9 ? 1e-3 : done >= 0.8 ? 0.1 : 1;
  }
  return schedule == RateSchedule::cosine ? (1 + std::cos(std::numbers::pi * done)) / 2 : 1;
}

template <class Visit>
void for_each_chunk(std::span<const Index> places, Index size, const Visit& visit) {
  for (Index first = 0; first < std::ssize(places); first += size) {
    visit(places.subspan(first, std::min(size, std::ssize(places) - first)));
  }
}

class TrainingRun {
public:
  TrainingRun(const Study& study, const Method& method, Index replica)
      : study_(study), options_(study.options), set_(study.set), method_(method), replica_(replica),
        steps_per_epoch_((set_.size() + options_.batch - 1) / options_.batch) {}

  NetworkRun finish() {
    const std::optional<SavedRun> saved = study_.store.load(method_, replica_);
    if (saved) {
      run_ = saved->run;
      study_.progress.add(static_cast<double>(run_.losses.size()));
      if (saved->learner.empty()) {
        return run_;
      }
    }
    study_.make_learner(plan(), learner_);
    if (saved) {
      learner_->load(saved->learner);
    }
    try {
      train();
      run_.accuracies = accuracies();
      measure_curvatures();
      retrain_classifier();
      study_.store.save(method_, replica_, {run_, {}});
    } catch (const ComputationFailed& failure) {
      run_.status = {Status::Code::diverged,
                     fmt::format("replica {} of {} with {}: {}", replica_ + 1,
                                 optimizer_name(method_.optimizer), loss_name(method_.loss),
                                 failure.what())};
    }
    return run_;
  }

private:
  [[nodiscard]] Stream stream(Purpose purpose, Index step = 0) const {
    return {options_.seed, static_cast<std::uint32_t>(replica_), purpose,
            static_cast<std::uint32_t>(step)};
  }

  /// For random numbers that LibTorch or an operator routine draws.
  [[nodiscard]] std::uint64_t seed(Purpose purpose) const {
    return uniform_below(stream(purpose), 0, std::uint64_t{1} << 62U);
  }

  [[nodiscard]] LearnerPlan plan() const {
    const std::vector<Index>& counts = set_.counts();
    return {options_,
            method_,
            set_.data().shape,
            study_.outline.layers,
            method_.loss == Loss::class_balanced ? class_balanced_weights(counts, options_.cb_beta)
                                                 : Vector(),
            method_.loss == Loss::logit_adjusted ? logit_shifts(counts, options_.la_tau) : Vector(),
            steps_per_epoch_,
            seed(Purpose::network_start)};
  }

  /// Returns the mean loss.
  double train_epoch(Index epoch, const std::vector<Index>& order, double share) {
    double total = 0;
    Index step = epoch * steps_per_epoch_;
    for_each_chunk(order, options_.batch, [&](std::span<const Index> places) {
      const Stream augmentation = stream(Purpose::augmentation, step++);
      set_.fill(set_.data().train, places, options_.augment ? &augmentation : nullptr, batch_);
      total += learner_->train(batch_, share) * static_cast<double>(places.size());
      if (!std::isfinite(total)) {
        throw ComputationFailed(
            fmt::format("it diverged at step {}, in epoch {}; reduce eta", step, epoch + 1));
      }
    });
    return total / static_cast<double>(order.size());
  }

  void train() {
    Stopwatch::time_point saved_at = Stopwatch::now();
    for (Index epoch = std::ssize(run_.losses); epoch < options_.epochs; ++epoch) {
      const Stopwatch::time_point start = Stopwatch::now();
      run_.losses.push_back(train_epoch(epoch, set_.shuffled(stream(Purpose::shuffle, epoch)),
                                        rate_share(options_.rates, epoch, options_.epochs)));
      run_.seconds.push_back(seconds_since(start));
      if (std::ranges::count(study_.outline.trace_epochs, epoch + 1) > 0) {
        run_.traces.push_back(trace(hessian(0)));
      }
      if (study_.store.keeps() && seconds_since(saved_at) >= options_.checkpoint_seconds) {
        study_.store.save(method_, replica_, {run_, learner_->save()});
        saved_at = Stopwatch::now();
      }
      study_.progress.add(1);
    }
  }

  void retrain_classifier() {
    if (options_.crt_epochs == 0) {
      return;
    }
    learner_->begin_retraining();
    for (Index round = 0; round < options_.crt_epochs; ++round) {
      const Index epoch = options_.epochs + round;
      train_epoch(epoch, set_.balanced(stream(Purpose::shuffle, epoch)),
                  rate_share(RateSchedule::cosine, round, options_.crt_epochs));
    }
    run_.retrained_accuracies = accuracies();
  }

  Vector accuracies() {
    const Images& test = set_.data().test;
    std::vector<Index> all(test.labels.size());
    std::iota(all.begin(), all.end(), 0);
    Vector right = Vector::Zero(set_.data().classes);
    Vector seen = right;
    for_each_chunk(all, evaluation_batch, [&](std::span<const Index> places) {
      set_.fill(test, places, nullptr, batch_);
      const std::vector<std::int64_t> guesses = learner_->classify(batch_);
      for (std::size_t i = 0; i < guesses.size(); ++i) {
        seen[batch_.labels[i]] += 1;
        right[batch_.labels[i]] += guesses[i] == batch_.labels[i] ? 100 : 0;
      }
    });
    return right.cwiseQuotient(seen);
  }

  /// Classes count from the rarest here.
  SymmetricOperator hessian(Index rarity) {
    std::vector<ImageBatch> batches;
    for_each_chunk(set_.members(set_.data().classes - 1 - rarity), evaluation_batch,
                   [&](std::span<const Index> places) {
                     set_.fill(set_.data().train, places, nullptr, batches.emplace_back());
                   });
    return learner_->hessian(batches);
  }

  [[nodiscard]] double trace(const SymmetricOperator& matrix) const {
    return estimate_trace(matrix, {.probes = options_.probes, .seed = seed(Purpose::lanczos)})
        .value;
  }

  void measure_curvatures() {
    std::vector<Vector> directions;
    for (Index rarity = 0; rarity < std::min(options_.hessians, set_.data().classes); ++rarity) {
      const SymmetricOperator matrix = hessian(rarity);
      const auto extreme = [&](EigenpairOptions::End end) {
        return extreme_eigenpairs(matrix,
                                  {.end = end, .tolerance = 1e-4, .seed = seed(Purpose::lanczos)})
            .value();
      };
      const EigenpairSet lowest = extreme(EigenpairOptions::End::smallest);
      directions.emplace_back(lowest.vectors.col(0));
      run_.curvatures.push_back(
          {.largest = extreme(EigenpairOptions::End::largest).values[0],
           .smallest = lowest.values[0],
           .trace = rarity == 0 ? run_.traces.back() : trace(matrix),
           .density = lanczos_density(matrix,
                                      {.probes = 2, .steps = 48, .seed = seed(Purpose::lanczos)})});
    }
    if (!directions.empty()) {
      project_updates(directions);
    }
  }

  void project_updates(const std::vector<Vector>& directions) {
    const auto add = [](Projection& sum, const Vector& update, const Vector& direction) {
      const double length = update.dot(direction) / std::sqrt(projection_batches);
      sum = {std::hypot(sum.length, length),
             std::hypot(sum.cosine, length == 0 ? 0 : length / update.norm())};
    };
    for (Index number = 0; number < projection_batches; ++number) {
      std::vector<Index> places = set_.shuffled(stream(Purpose::probe, number));
      places.resize(std::min(options_.batch, set_.size()));
      set_.fill(set_.data().train, places, nullptr, batch_);
      const auto [gradient, orthogonalized] = learner_->updates(batch_);
      for (std::size_t i = 0; i < directions.size(); ++i) {
        add(run_.curvatures[i].sgd, gradient, directions[i]);
        add(run_.curvatures[i].muon, orthogonalized, directions[i]);
      }
    }
  }

  const Study& study_;
  const LongTailOptions& options_;
  const LongTailedSet& set_;
  Method method_;
  Index replica_;
  Index steps_per_epoch_;
  std::unique_ptr<Learner> learner_;
  ImageBatch batch_;
  NetworkRun run_;
};

} // namespace

NetworkRun train_and_measure(const Study& study, const Method& method, Index replica) {
  return TrainingRun(study, method, replica).finish();
}

} // namespace bbpflow::detail
