// The element-wise work of a device. A task is plain data with a call for each of its threads,
// which may run in any order and share nothing. So one kernel runs them all, and so can a loop.
#pragma once

#include "core/buffer.hpp"
#include "core/random.hpp"

#include <variant>

namespace bbpflow::detail::task {

using Size = std::ptrdiff_t;

/// Device memory for what a round of tasks gets from the host, and sends back. Tasks hold offsets.
template <class Scalar>
struct Mail {
  const Scalar* in = nullptr;
  const std::uint32_t* samples = nullptr;
  Scalar* out = nullptr;
};

template <class Scalar>
BBPFLOW_SHARED Scalar dot(const Scalar* x, const Scalar* y, Size count) {
  Scalar sum = 0;
  for (Size j = 0; j < count; ++j) {
    sum += x[j] * y[j];
  }
  return sum;
}

/// A task with a thread for each entry of x.
template <class Scalar>
struct OnEntries {
  View<Scalar> x;

  [[nodiscard]] constexpr Size threads() const { return x.entries(); }
  [[nodiscard]] constexpr Size row(Size thread) const { return thread / x.cols; }
  [[nodiscard]] constexpr Size col(Size thread) const { return thread % x.cols; }
  [[nodiscard]] constexpr Scalar& entry(Size thread) const {
    return x.row(row(thread))[col(thread)];
  }
};

template <class Scalar>
struct Zero : OnEntries<Scalar> {
  BBPFLOW_SHARED void operator()(Size thread, const Mail<Scalar>& /*mail*/) const {
    this->entry(thread) = 0;
  }
};

template <class Scalar>
struct Upload : OnEntries<Scalar> {
  Size from;

  BBPFLOW_SHARED void operator()(Size thread, const Mail<Scalar>& mail) const {
    this->entry(thread) = mail.in[from + thread];
  }
};

template <class Scalar>
struct Download : OnEntries<Scalar> {
  Size to;

  BBPFLOW_SHARED void operator()(Size thread, const Mail<Scalar>& mail) const {
    mail.out[to + thread] = this->entry(thread);
  }
};

/// x = alpha diag(factors) from + beta x, without the factors if their offset is negative.
template <class Scalar>
struct Combine : OnEntries<Scalar> {
  View<Scalar> from;
  Scalar alpha;
  Scalar beta;
  Size factors = -1;

  BBPFLOW_SHARED void operator()(Size thread, const Mail<Scalar>& mail) const {
    const Size i = this->row(thread);
    const Scalar factor = factors < 0 ? alpha : alpha * mail.in[factors + i];
    const Scalar scaled = factor * from.row(i)[this->col(thread)];
    Scalar& to = this->entry(thread);
    to = beta == 0 ? scaled : scaled + (beta * to);
  }
};

template <class Scalar>
struct Transpose : OnEntries<Scalar> {
  View<Scalar> from;

  BBPFLOW_SHARED void operator()(Size thread, const Mail<Scalar>& /*mail*/) const {
    this->entry(thread) = from.row(this->col(thread))[this->row(thread)];
  }
};

/// Partial sums of squares, or partial largest magnitudes, which the host completes in order.
template <class Scalar>
struct Reduce {
  View<Scalar> x;
  bool squares;
  Size to = 0;

  [[nodiscard]] constexpr Size threads() const {
    constexpr Size most_parts = 16384;
    constexpr Size fewest_entries = 128;
    const Size parts = (x.entries() + fewest_entries - 1) / fewest_entries;
    return parts < most_parts ? parts : most_parts;
  }
  /// Unlike std::max, it keeps a NaN.
  [[nodiscard]] constexpr Scalar join(Scalar a, Scalar b) const {
    return squares ? a + b : (a < b || b != b ? b : a); // NOLINT(misc-redundant-expression)
  }
  BBPFLOW_SHARED void operator()(Size thread, const Mail<Scalar>& mail) const {
    Scalar part = 0;
    const Size down = threads() / x.cols;
    const Size across = threads() % x.cols;
    for (Size i = thread / x.cols, j = thread % x.cols; i < x.rows;) {
      const Scalar entry = x.row(i)[j];
      part = join(part, squares ? entry * entry : std::abs(entry));
      const bool wraps = j + across >= x.cols;
      i += wraps ? down + 1 : down;
      j += wraps ? across - x.cols : across;
    }
    mail.out[to + thread] = part;
  }
};

/// R_jj^2 / |column j|^2 of a triangular factor.
template <class Scalar>
struct Pivots {
  View<Scalar> r;
  Size to;

  [[nodiscard]] constexpr Size threads() const { return r.cols; }
  BBPFLOW_SHARED void operator()(Size j, const Mail<Scalar>& mail) const {
    Scalar column = 0;
    for (Size i = 0; i <= j; ++i) {
      column += r.row(i)[j] * r.row(i)[j];
    }
    const Scalar pivot = r.row(j)[j] * r.row(j)[j];
    mail.out[to + j] = pivot > 0 ? pivot / column : 0;
  }
};

/// A thread for each address of each column's sample.
template <class Scalar>
struct Normals {
  static constexpr Size coordinates = coordinates_per_address<Scalar>;

  View<Scalar> x;
  Stream stream;
  Size first; ///< sample, or its place in the mail's list
  bool listed;

  [[nodiscard]] constexpr Size threads() const {
    return (x.rows + coordinates - 1) / coordinates * x.cols;
  }
  BBPFLOW_SHARED void operator()(Size thread, const Mail<Scalar>& mail) const {
    const Size address = thread / x.cols;
    const Size col = thread % x.cols;
    const Samples samples{first, listed ? mail.samples : nullptr};
    const auto normals =
        normals_at<Scalar>(stream, samples[col], static_cast<std::uint32_t>(address));
    for (Size i = 0; i < coordinates; ++i) {
      if (const Size row = (address * coordinates) + i; row < x.rows) {
        x.row(row)[col] = normals[i];
      }
    }
  }
};

/// Turns a normal matrix into a Bartlett factor.
template <class Scalar>
struct Bartlett : OnEntries<Scalar> {
  Stream stream;
  Size degrees;

  BBPFLOW_SHARED void operator()(Size thread, const Mail<Scalar>& /*mail*/) const {
    const Size i = this->row(thread);
    if (const Size j = this->col(thread); j < i) {
      this->entry(thread) = 0;
    } else if (j == i) {
      this->entry(thread) = static_cast<Scalar>(
          chi(stream, static_cast<std::uint32_t>(i), static_cast<double>(degrees - i)));
    }
  }
};

/// A thread for each sample; see Backend::weight_by_residuals.
template <class Scalar>
struct WeightByResiduals {
  View<Scalar> h;
  View<Scalar> teacher_inputs;
  Size strengths;
  Scalar width;

  [[nodiscard]] constexpr Size threads() const { return h.rows; }
  BBPFLOW_SHARED void operator()(Size sample, const Mail<Scalar>& mail) const {
    Scalar* hidden = h.row(sample);
    Scalar residual = dot(hidden, hidden, h.cols) / width;
    for (Size i = 0; i < teacher_inputs.rows; ++i) {
      const Scalar coordinate = teacher_inputs.row(i)[sample];
      residual -= mail.in[strengths + i] * coordinate * coordinate;
    }
    for (Size j = 0; j < h.cols; ++j) {
      hidden[j] *= residual;
    }
  }
};

template <class Scalar>
struct RowSquares {
  View<Scalar> x;
  Size to;

  [[nodiscard]] constexpr Size threads() const { return x.rows; }
  BBPFLOW_SHARED void operator()(Size i, const Mail<Scalar>& mail) const {
    mail.out[to + i] = dot(x.row(i), x.row(i), x.cols);
  }
};

/// A thread for each sample; see Backend::apply_curvatures.
template <class Scalar>
struct ApplyCurvatures {
  View<Scalar> h;
  View<Scalar> curvatures;

  [[nodiscard]] constexpr Size threads() const { return h.rows; }
  BBPFLOW_SHARED void operator()(Size sample, const Mail<Scalar>& /*mail*/) const {
    Scalar* hidden = h.row(sample);
    const Scalar* u = curvatures.row(sample);
    const Scalar along = dot(u, hidden, h.cols);
    for (Size j = 0; j < h.cols; ++j) {
      hidden[j] = (along * u[j]) + (u[h.cols] * hidden[j]);
    }
  }
};

/// x = the factor R that a solver left in column-major `packed`, with a non-negative diagonal.
template <class Scalar>
struct TakeTriangle : OnEntries<Scalar> {
  const Scalar* packed;
  bool lower; ///< whether it left R^T

  BBPFLOW_SHARED void operator()(Size thread, const Mail<Scalar>& /*mail*/) const {
    const Size i = this->row(thread);
    const Size j = this->col(thread);
    const Size rows = this->x.rows;
    if (j < i) {
      this->entry(thread) = 0;
    } else {
      const Scalar value = lower ? packed[(i * rows) + j] : packed[(j * rows) + i];
      this->entry(thread) = packed[(i * rows) + i] < 0 ? -value : value;
    }
  }
};

/// Rows of x = the eigenvectors that a solver left in increasing order, reversed. Mails the values.
template <class Scalar>
struct TakeEigenpairs : OnEntries<Scalar> {
  const Scalar* packed;
  const Scalar* values;
  Size to;

  BBPFLOW_SHARED void operator()(Size thread, const Mail<Scalar>& mail) const {
    const Size i = this->row(thread);
    const Size source = this->x.rows - 1 - i;
    this->entry(thread) = packed[(source * this->x.rows) + this->col(thread)];
    if (this->col(thread) == 0) {
      mail.out[to + i] = values[source];
    }
  }
};

template <class Task>
using Itself = Task;

/// `Of<Task>`, for a task of any kind.
template <class Scalar, template <class> class Of = Itself>
using Any =
    std::variant<Of<Zero<Scalar>>, Of<Upload<Scalar>>, Of<Download<Scalar>>, Of<Combine<Scalar>>,
                 Of<Transpose<Scalar>>, Of<Reduce<Scalar>>, Of<Pivots<Scalar>>, Of<Normals<Scalar>>,
                 Of<Bartlett<Scalar>>, Of<WeightByResiduals<Scalar>>, Of<RowSquares<Scalar>>,
                 Of<ApplyCurvatures<Scalar>>, Of<TakeTriangle<Scalar>>, Of<TakeEigenpairs<Scalar>>>;

/// Tasks of one kind in device memory, and the grid that covers them: a row of blocks for each.
template <class Scalar>
struct Launch {
  static constexpr unsigned block = 256;

  Any<Scalar, std::add_pointer_t> tasks;
  unsigned count;
  unsigned blocks;
  Mail<Scalar> mail;

  /// Past a few thousand blocks the device is full, and each thread takes several turns.
  static constexpr unsigned blocks_for(Size threads) {
    constexpr Size most_blocks = 4096;
    const Size needed = (threads + block - 1) / block;
    return static_cast<unsigned>(needed < most_blocks ? needed : most_blocks);
  }
};

/// What the thread numbered `first`, of the `width` in a row of the grid, does for its task.
template <class Task, class Scalar>
BBPFLOW_SHARED void run_share(const Task task, const Mail<Scalar>& mail, Size first, Size width) {
  for (Size thread = first; thread < task.threads(); thread += width) {
    task(thread, mail);
  }
}

} // namespace bbpflow::detail::task
