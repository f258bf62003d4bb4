// Optimisers and losses side by side on long-tailed images. Running one needs the LibTorch module.
#pragma once

#include "bbpflow/longtail/architecture.hpp"
#include "bbpflow/longtail/imbalance.hpp"
#include "bbpflow/model/filter.hpp"
#include "bbpflow/model/promo.hpp"
#include "bbpflow/spectra/operator.hpp"

namespace bbpflow {

enum class NetworkOptimizer { sgd, sam, adam, muon, promo };
enum class Loss { cross_entropy, class_balanced, logit_adjusted };
enum class RateSchedule {
  steps,  ///< a tenth from 80 % of the epochs, and a thousandth from 90 %
  cosine, ///< (1 + cos(pi epoch / epochs)) / 2
  constant
};

inline constexpr std::array all_network_optimizers{NetworkOptimizer::sgd, NetworkOptimizer::sam,
                                                   NetworkOptimizer::adam, NetworkOptimizer::muon,
                                                   NetworkOptimizer::promo};
inline constexpr std::array all_losses{Loss::cross_entropy, Loss::class_balanced,
                                       Loss::logit_adjusted};

[[nodiscard]] const char* optimizer_name(NetworkOptimizer optimizer);
/// "ce", "cb" or "la".
[[nodiscard]] const char* loss_name(Loss loss);

/// One row of the comparison.
struct Method {
  NetworkOptimizer optimizer = NetworkOptimizer::sgd;
  Loss loss = Loss::cross_entropy;
  int ns_iterations = NewtonSchulzFilter{}.iterations; ///< of Muon and ProMO
  PromoShape promo = Ramp::sine;

  [[nodiscard]] bool orthogonalizes() const {
    return optimizer == NetworkOptimizer::muon || optimizer == NetworkOptimizer::promo;
  }
  bool operator==(const Method&) const = default;
};

struct LongTailOptions {
  std::vector<Method> methods{{NetworkOptimizer::sgd},
                              {NetworkOptimizer::sam},
                              {NetworkOptimizer::muon},
                              {NetworkOptimizer::promo}};
  Architecture architecture;

  double imbalance = 100;
  /// By default 5,000, or all that the data has of its smallest class.
  std::optional<Index> largest_class;
  /// Seeds the order from commonest to rarest, which is otherwise that of the labels.
  std::optional<std::uint64_t> class_order;
  bool augment = false; ///< a random crop, padded by four pixels, and a flip

  Index epochs = 30;
  Index batch = 256;
  double eta = 0.1;
  std::optional<double> sgd_eta; ///< of SGD and SAM, if it differs
  double adam_eta = 1e-3;
  RateSchedule rates = RateSchedule::steps;
  double momentum = 0.9; ///< averaged, not summed
  bool nesterov = true;
  double weight_decay = 2e-4;    ///< joins the gradient, unlike that of a simulation
  bool plain_classifier = false; ///< keeps the last layer out of the orthogonalisation
  double sam_radius = 0.05;
  double cb_beta = 0.9999;
  double la_tau = 1;
  Index crt_epochs = 0; ///< of classifier re-training on class-balanced batches

  Index hessians = 3; ///< so many of the rarest classes have their curvature measured
  Index probes = 32;  ///< for each trace

  Index replicas = 3; ///< replica r of every method has the same start and batches
  std::uint64_t seed = 1;
  Device device = Device::cpu;
  int threads = 0;         ///< shared out over whole runs, so they change no bit on the CPU
  int threads_per_run = 1; ///< more speed up few runs, and change their rounding

  /// If set, runs are saved in this folder, and a call with the same options goes on from there.
  std::filesystem::path checkpoints;
  double checkpoint_seconds = 60;
  std::function<void(double)> progress;

  [[nodiscard]] double eta_of(const Method& method) const;
};

/// The long-tail paper's set-up for CIFAR: ResNet-32 for 200 epochs, with crops and flips.
[[nodiscard]] LongTailOptions paper_preset();

/// Root mean squares over training batches.
struct Projection {
  double length = 0; ///< of an update along a unit vector
  double cosine = 0; ///< the same for the update's direction
};

/// Of the mean loss over one class's training images.
struct ClassCurvature {
  double largest = 0;
  double smallest = 0;
  double trace = 0;
  SpectralMeasure density;
  Projection sgd;  ///< of the gradient on the smallest eigenvalue's vector
  Projection muon; ///< of the orthogonalised gradient
};

/// One method on one seed. Classes run from the commonest to the rarest. What a failure kept from
/// being measured is NaN.
struct NetworkRun {
  Status status;
  Index resumed_epochs = 0;    ///< that came from a checkpoint
  std::vector<double> losses;  ///< the mean in each epoch
  std::vector<double> seconds; ///< of each epoch
  Vector accuracies;           ///< on each class's test images, in percent
  Vector retrained_accuracies;
  std::vector<ClassCurvature> curvatures; ///< from the rarest class on
  std::vector<double> traces;             ///< of the rarest class, after each of the trace epochs

  [[nodiscard]] double seconds_an_epoch() const;
};

/// Either of a run's accuracies.
using Stage = Vector NetworkRun::*;

/// Each estimate is over the seeds, and is absent if one of them lacks its value.
struct MethodRuns {
  Method method;
  std::vector<NetworkRun> runs;

  [[nodiscard]] std::optional<Estimate>
  mean(const std::function<double(const NetworkRun&)>& value) const;
  /// Of one of the class_groups, by its place there.
  [[nodiscard]] std::optional<Estimate> accuracy(Index group,
                                                 Stage stage = &NetworkRun::accuracies) const;
  /// In the accuracy on all classes, seed by seed.
  [[nodiscard]] std::optional<Estimate> gain_over(const MethodRuns& other,
                                                  Stage stage = &NetworkRun::accuracies) const;
};

struct LongTailComparison {
  std::vector<Index> labels; ///< the data's own, from the commonest class to the rarest
  std::vector<Index> counts;
  std::vector<Layer> layers;
  Index batch = 0;
  std::vector<Index> trace_epochs; ///< 40, 60, 90 and 100 % of them
  std::vector<MethodRuns> methods;
};

/// If a run diverges, the others are still in the partial result.
Result<LongTailComparison> compare_optimizers(const ImageData& data,
                                              const LongTailOptions& options = {});

} // namespace bbpflow
