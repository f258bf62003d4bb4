#pragma once

#include <boost/context/fiber.hpp>
#include <boost/context/protected_fixedsize_stack.hpp>

#include <functional>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/common_interface_defs.h>
#endif

namespace bbpflow::detail {

/// A function with a stack of its own, which can pause at any depth and go on later.
class Fiber {
public:
  /// `body` must not throw, nor pause while it handles an exception, and must be run to its end.
  explicit Fiber(std::function<void()> body)
      : context_(std::allocator_arg, Stack(*this),
                 [this, body = std::move(body)](Context&& caller) {
                   arrive();
                   context_ = std::move(caller);
                   body();
                   depart(true);
                   return std::move(context_);
                 }) {}
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;
  ~Fiber() = default;

  [[nodiscard]] bool finished() const { return !context_; }

  /// From outside, runs the body until it pauses or ends. From inside, pauses it.
  void switch_over() {
    void* frames = depart(false);
    context_ = std::move(context_).resume();
    arrive(frames);
  }

private:
  using Context = boost::context::fiber;

  struct Stack : boost::context::protected_fixedsize_stack {
    explicit Stack(Fiber& owner) : basic_protected_fixedsize_stack(1U << 21U), fiber(&owner) {}
    // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method)
    boost::context::stack_context allocate() {
      const auto stack = basic_protected_fixedsize_stack::allocate();
      fiber->other_size_ = stack.size;
      fiber->other_stack_ = static_cast<char*>(stack.sp) - stack.size;
      return stack;
    }
    Fiber* fiber;
  };

  // The address sanitizer must be told of each change of stack.
#ifdef __SANITIZE_ADDRESS__
  void* depart(bool for_good) {
    void* frames = nullptr;
    __sanitizer_start_switch_fiber(for_good ? nullptr : &frames, other_stack_, other_size_);
    return frames;
  }
  void arrive(void* frames = nullptr) {
    __sanitizer_finish_switch_fiber(frames, &other_stack_, &other_size_);
  }
#else
  static void* depart(bool /*for_good*/) { return nullptr; }
  static void arrive(void* /*frames*/ = nullptr) {}
#endif

  const void* other_stack_ = nullptr;
  std::size_t other_size_ = 0;
  Context context_; ///< of the side that is not running
};

} // namespace bbpflow::detail
