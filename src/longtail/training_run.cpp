#include "longtail/training_run.hpp"

#include "core/random.hpp"
#include "longtail/curvature.hpp"

#include <fmt/core.h>

#include <chrono>
#include <numeric>

namespace bbpflow::detail {
namespace {

using Stopwatch = std::chrono::steady_clock;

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

class TrainingRun {
public:
  TrainingRun(const Study& study, const Method& method, Index replica)
      : study_(study), options_(study.options), set_(study.set), method_(method), replica_(replica),
        steps_per_epoch_((set_.size() + options_.batch - 1) / options_.batch) {}

  NetworkRun finish() {
    SavedRun saved = study_.store.load(method_, replica_).value_or(SavedRun{});
    run_ = saved.run;
    run_.resumed_epochs = std::ssize(run_.losses);
    study_.progress.add(static_cast<double>(run_.resumed_epochs));
    if (run_.accuracies.size() > 0) {
      return run_;
    }
    study_.make_learner(plan(), learner_);
    if (!saved.learner.empty()) {
      learner_->load(saved.learner);
    }
    if (attempt([&] { train(); })) {
      saved = {run_, study_.store.keeps() ? learner_->save() : ""};
      study_.store.save(method_, replica_, saved);
      attempt([&] { run_.accuracies = accuracies(); });
      if (options_.hessians > 0) {
        attempt([&] { run_.curvatures = meter().measure(run_.traces.back()); });
      }
      attempt([&] { retrain_classifier(); });
    }
    if (run_.status.ok()) {
      study_.store.save(method_, replica_, {run_, saved.learner});
    }
    mark_missing();
    return run_;
  }

private:
  /// A failure becomes the run's status, and leaves its other results alone.
  bool attempt(const std::function<void()>& work) {
    try {
      work();
      return true;
    } catch (const ComputationFailed& failure) {
      if (run_.status.ok()) {
        run_.status = {Status::Code::diverged,
                       fmt::format("replica {} of {} with {}: {}", replica_ + 1,
                                   optimizer_name(method_.optimizer), loss_name(method_.loss),
                                   failure.what())};
      }
      return false;
    }
  }

  void mark_missing() {
    const Index classes = set_.data().classes;
    const auto fill = [](Vector& values, Index size) {
      values = values.size() == size ? values : Vector::Constant(size, NAN);
    };
    fill(run_.accuracies, classes);
    fill(run_.retrained_accuracies, options_.crt_epochs > 0 ? classes : 0);
    run_.losses.resize(options_.epochs, NAN);
    run_.seconds.resize(options_.epochs, NAN);
    run_.traces.resize(study_.outline.trace_epochs.size(), NAN);
    run_.curvatures.resize(std::min(options_.hessians, classes),
                           {NAN, NAN, NAN, {}, {NAN, NAN}, {NAN, NAN}});
  }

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
      const double loss = learner_->train(batch_, share);
      total += loss * static_cast<double>(places.size());
      if (std::isnan(loss) || loss > largest_loss) {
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
        run_.traces.push_back(meter().trace_of_rarest());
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

  [[nodiscard]] CurvatureMeter meter() const {
    return {options_, set_, *learner_, seed(Purpose::lanczos)};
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
