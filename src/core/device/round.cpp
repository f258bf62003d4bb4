#include "core/device/round.hpp"

#include "bbpflow/core/error.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace bbpflow::detail {
namespace {

using task::Size;

/// Whether one call to the device can serve both.
template <class Scalar>
bool go_together(const Command<Scalar>& a, const Command<Scalar>& b) {
  if (a.index() != b.index()) {
    return false;
  }
  if (const auto* product = std::get_if<Multiplication<Scalar>>(&a)) {
    return product->form == std::get<Multiplication<Scalar>>(b).form;
  }
  if (const auto* one = std::get_if<Factorization<Scalar>>(&a)) {
    const auto& other = std::get<Factorization<Scalar>>(b);
    return one->solver == other.solver && one->x.rows == other.x.rows &&
           one->x.cols == other.x.cols;
  }
  return std::get<task::Any<Scalar>>(a).index() == std::get<task::Any<Scalar>>(b).index();
}

template <class Scalar>
class Round {
public:
  using Group = std::span<const Command<Scalar>* const>;

  Round(Executor<Scalar>& device, const Mailbox<Scalar>& mailbox)
      : device_(device), in_(send(mailbox.in)), samples_(send(mailbox.samples)),
        out_(allocate<Scalar>(mailbox.awaited)) {}

  void run(const Group& group) {
    std::visit([&](const auto& first) { this->run(first, group); }, *group.front());
  }

  void receive(std::vector<Scalar>& out, Size count) {
    out.resize(count);
    if (count > 0) {
      device_.copy_out(out_.get(), out.data(), count * sizeof(Scalar));
    }
  }

private:
  template <class Value>
  std::shared_ptr<Value> allocate(Size count) {
    return count > 0 ? std::static_pointer_cast<Value>(device_.allocate(count * sizeof(Value)))
                     : nullptr;
  }

  template <class Value>
  std::shared_ptr<Value> send(const std::vector<Value>& values) {
    static_assert(std::is_trivially_copyable_v<Value>);
    auto copy = allocate<Value>(std::ssize(values));
    if (copy) {
      device_.copy_in(static_cast<const void*>(values.data()), static_cast<void*>(copy.get()),
                      values.size() * sizeof(Value));
    }
    return copy;
  }

  template <class Make>
  static auto tabulate(Size count, const Make& make) {
    std::vector<decltype(make(0))> values;
    values.reserve(count);
    for (Size i = 0; i < count; ++i) {
      values.push_back(make(i));
    }
    return values;
  }

  template <class Make>
  void launch(Size count, const Make& make_task) {
    const auto tasks = tabulate(count, make_task);
    Size threads = 0;
    for (const auto& task : tasks) {
      threads = std::max(threads, task.threads());
    }
    if (threads > 0) {
      device_.run({.tasks = send(tasks).get(),
                   .count = static_cast<unsigned>(count),
                   .blocks = task::Launch<Scalar>::blocks_for(threads),
                   .mail = {in_.get(), samples_.get(), out_.get()}});
    }
  }

  void run(const task::Any<Scalar>& first, const Group& group) {
    std::visit(
        [&]<class Task>(const Task&) {
          this->launch(std::ssize(group), [&](Size i) {
            return std::get<Task>(std::get<task::Any<Scalar>>(*group[i]));
          });
        },
        first);
  }

  void run(const Multiplication<Scalar>& first, const Group& group) {
    const Size count = std::ssize(group);
    const auto products = tabulate(
        count, [&](Size i) { return std::get<Multiplication<Scalar>>(*group[i]).matrices; });
    if (count == 1 || !std::ranges::all_of(products, is_aligned<Scalar>)) {
      for (const auto& [a, b, c] : products) {
        device_.multiply_one(first.form, a, b, c);
      }
      return;
    }
    const auto operands =
        send(tabulate(3 * count, [&](Size i) { return products[i % count][i / count]; }));
    device_.multiply(first.form, operands.get(), operands.get() + count,
                     operands.get() + (2 * count), static_cast<int>(count));
  }

  // The solvers want column-major matrices side by side, so they work on copies.
  void run(const Factorization<Scalar>& first, const Group& group) {
    const Size count = std::ssize(group);
    const Size rows = first.x.rows;
    const Size cols = first.x.cols;
    if (count > 1 &&
        !std::in_range<int>(count * rows * cols * sizeof(Scalar))) { // cuSOLVER's limit
      run(first, group.first(count / 2));
      run(first, group.subspan(count / 2));
      return;
    }
    const auto job = [&](Size i) { return std::get<Factorization<Scalar>>(*group[i]); };
    const auto data = allocate<Scalar>(count * rows * cols);
    const auto values = allocate<Scalar>(count * cols);
    const auto matrix = [&](Size i) { return data.get() + (i * rows * cols); };
    const auto value_row = [&](Size i) { return values.get() + (i * cols); };
    const auto matrices = send(tabulate(count, matrix));
    const auto value_rows = send(tabulate(count, value_row));
    std::vector<int> infos(count);
    const auto device_infos = send(infos);
    const Stack<Scalar> stack{static_cast<int>(rows),  static_cast<int>(cols),
                              static_cast<int>(count), data.get(),
                              matrices.get(),          values.get(),
                              value_rows.get(),        device_infos.get()};

    launch(count, [&](Size i) {
      return task::Transpose<Scalar>{{{matrix(i), cols, rows, rows}}, job(i).x};
    });
    if (first.solver == Solver::eigenpairs) {
      device_.eigensolve(stack);
      launch(count, [&](Size i) {
        return task::TakeEigenpairs<Scalar>{{job(i).x}, matrix(i), value_row(i), job(i).values};
      });
    } else {
      const bool lower = first.solver == Solver::cholesky;
      lower ? device_.cholesky(stack) : device_.qr(stack);
      launch(count,
             [&](Size i) { return task::TakeTriangle<Scalar>{{job(i).x}, matrix(i), lower}; });
    }

    device_.copy_out(stack.infos, infos.data(), count * sizeof(int));
    for (Size i = 0; i < count; ++i) {
      if (infos[i] != 0 && (infos[i] < 0 || job(i).info == nullptr)) {
        throw ComputationFailed(
            fmt::format("the GPU's {} of a {} x {} matrix failed with info = {}; use --device cpu",
                        std::array{"eigendecomposition", "Cholesky factorisation",
                                   "QR factorisation"}[static_cast<int>(first.solver)],
                        rows, cols, infos[i]));
      }
      if (job(i).info != nullptr) {
        *job(i).info = infos[i];
      }
    }
  }

  Executor<Scalar>& device_;
  std::shared_ptr<Scalar> in_;
  std::shared_ptr<std::uint32_t> samples_;
  std::shared_ptr<Scalar> out_;
};

} // namespace

template <class Scalar>
void run_round(Executor<Scalar>& device, std::span<Queue<Scalar>* const> queues,
               Mailbox<Scalar>& mailbox) {
  using Rest = std::span<const Command<Scalar>>;
  Round<Scalar> round(device, mailbox);
  std::vector<Rest> rests;
  for (const Queue<Scalar>* queue : queues) {
    rests.emplace_back(*queue);
  }
  // The longest queue leads, so that replicas with more to do catch up with the others.
  std::vector<const Command<Scalar>*> group;
  for (Rest leader; !(leader = std::ranges::max(rests, {}, &Rest::size)).empty(); group.clear()) {
    for (Rest& rest : rests) {
      if (!rest.empty() && go_together(leader.front(), rest.front())) {
        group.push_back(&rest.front());
        rest = rest.subspan(1);
      }
    }
    round.run(group);
  }
  round.receive(mailbox.out, std::exchange(mailbox.awaited, 0));
  mailbox.in.clear();
  mailbox.samples.clear();
  for (Queue<Scalar>* queue : queues) {
    queue->clear();
  }
}

template void run_round(Executor<float>&, std::span<Queue<float>* const>, Mailbox<float>&);
template void run_round(Executor<double>&, std::span<Queue<double>* const>, Mailbox<double>&);

} // namespace bbpflow::detail
