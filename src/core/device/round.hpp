// Sends the operations that several replicas have queued to a device, like with like.
#pragma once

#include "core/device/executor.hpp"

namespace bbpflow::detail {

template <class Scalar>
struct Multiplication {
  Gemm<Scalar> form;
  std::array<Scalar*, 3> matrices; ///< a, b and c
};

enum class Solver { eigenpairs, cholesky, qr };

template <class Scalar>
struct Factorization {
  Solver solver;
  View<Scalar> x;
  task::Size values = 0; ///< where eigenvalues go in the mail
  int* info = nullptr;   ///< on the host; if there is none, any but zero is a failure
};

template <class Scalar>
using Command = std::variant<task::Any<Scalar>, Multiplication<Scalar>, Factorization<Scalar>>;

template <class Scalar>
using Queue = std::vector<Command<Scalar>>;

/// The host's side of task::Mail.
template <class Scalar>
struct Mailbox {
  std::vector<Scalar> in;
  std::vector<std::uint32_t> samples;
  task::Size awaited = 0;  ///< numbers that the next round sends back
  std::vector<Scalar> out; ///< those of the last round
};

/// Runs and empties the queues, each in its own order, and delivers the mail.
template <class Scalar>
void run_round(Executor<Scalar>& device, std::span<Queue<Scalar>* const> queues,
               Mailbox<Scalar>& mailbox);

} // namespace bbpflow::detail
