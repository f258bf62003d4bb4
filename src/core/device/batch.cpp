#include "core/device/batch.hpp"

#include "core/device/fiber.hpp"
#include "core/device/queued_backend.hpp"

#include <list>

namespace bbpflow::detail {
namespace {

/// What the back ends on one device share.
template <class Scalar>
struct Shared {
  Executor<Scalar>& device;
  Mailbox<Scalar> mailbox;
  std::exception_ptr failure; ///< of a round, after which the device's memory means nothing

  void run(std::span<Queue<Scalar>* const> queues) {
    try {
      if (!failure) {
        run_round(device, queues, mailbox);
      }
    } catch (...) {
      failure = std::current_exception();
    }
  }

  void require_sound() const {
    if (failure) {
      std::rethrow_exception(failure);
    }
  }
};

template <class Scalar>
class Member final : public QueuedBackend<Scalar> {
public:
  Member(Shared<Scalar>& shared, const std::function<void(Member&)>& body)
      : QueuedBackend<Scalar>(shared.device, shared.mailbox), shared_(shared),
        fiber_([this, body] { body(*this); }) {}

  [[nodiscard]] bool finished() const { return fiber_.finished(); }
  [[nodiscard]] bool awaits_round() const { return !finished() && !rejoining_; }
  void resume() {
    rejoining_ = false;
    fiber_.switch_over();
  }

  void rejoin() override {
    rejoining_ = true;
    wait();
  }

private:
  void wait() override {
    fiber_.switch_over();
    shared_.require_sound();
  }

  Shared<Scalar>& shared_;
  bool rejoining_ = false;
  Fiber fiber_;
};

/// A base, so that the device outlives the back end's memory.
template <class Scalar>
struct OwnExecutor {
  std::unique_ptr<Executor<Scalar>> device;
  Shared<Scalar> shared{*device};
};

template <class Scalar>
// NOLINTNEXTLINE(misc-multiple-inheritance)
class LoneBackend final : private OwnExecutor<Scalar>, public QueuedBackend<Scalar> {
public:
  explicit LoneBackend(std::unique_ptr<Executor<Scalar>> device)
      : OwnExecutor<Scalar>{std::move(device)},
        QueuedBackend<Scalar>(*this->device, this->shared.mailbox) {}

private:
  void wait() override {
    this->shared.run(std::array{&this->queue()});
    this->shared.require_sound();
  }
};

} // namespace

template <class Scalar>
void run_batch(Executor<Scalar>& device, Index members,
               const std::function<void(const AnyBackend&)>& work) {
  Shared<Scalar> shared{device};
  std::exception_ptr first_failure;
  const auto body = [&](Member<Scalar>& member) {
    try {
      work(std::shared_ptr<Backend<Scalar>>(&member, [](auto*) {}));
    } catch (...) {
      first_failure = first_failure ? first_failure : std::current_exception();
    }
  };
  std::list<Member<Scalar>> running;
  for (Index i = 0; i < members; ++i) {
    running.emplace_back(shared, body);
  }

  std::vector<Queue<Scalar>*> queues;
  queues.reserve(members);
  for (bool all_rejoined = true; !running.empty(); queues.clear()) {
    for (Member<Scalar>& member : running) {
      if (all_rejoined || member.awaits_round()) {
        member.resume();
      }
    }
    running.remove_if(std::mem_fn(&Member<Scalar>::finished));
    all_rejoined = std::ranges::none_of(running, &Member<Scalar>::awaits_round);
    if (!all_rejoined) {
      for (Member<Scalar>& member : running) {
        queues.push_back(&member.queue());
      }
      shared.run(queues);
    }
  }
  if (first_failure) {
    std::rethrow_exception(first_failure);
  }
}

template <class Scalar>
std::shared_ptr<Backend<Scalar>> make_device_backend(std::unique_ptr<Executor<Scalar>> device) {
  return std::make_shared<LoneBackend<Scalar>>(std::move(device));
}

template void run_batch(Executor<float>&, Index, const std::function<void(const AnyBackend&)>&);
template void run_batch(Executor<double>&, Index, const std::function<void(const AnyBackend&)>&);
template std::shared_ptr<Backend<float>> make_device_backend(std::unique_ptr<Executor<float>>);
template std::shared_ptr<Backend<double>> make_device_backend(std::unique_ptr<Executor<double>>);

} // namespace bbpflow::detail
