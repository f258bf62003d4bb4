#include "support/testing.hpp"

using namespace bbpflow;
using namespace bbpflow::test;

TEST_SUITE_BEGIN("model");

TEST_CASE("the frame state gives what the whole weights do, at any shape and rank") {
  Random random;
  for (int trial = 0; trial < 200; ++trial) {
    const Index dim = random.between(1, 14);
    const Index width = random.between(1, 14);
    const Index modes = random.between(1, dim);
    const Index rank =
        trial % 3 == 0 ? random.between(1, std::min(dim, width)) : std::min(dim, width);
    CAPTURE(trial);
    const DenseModel dense{random.orthonormal(dim, modes), random.normal(modes, 1).array().exp()};
    const Matrix weights = random.with_values(dim, width, Vector::LinSpaced(rank, 2, 0.5));
    const Teacher teacher(dense.strengths);
    const Matrix gram = product(weights.transpose(), weights);
    const Matrix alignment = product(weights.transpose(), dense.directions);
    const Matrix gradient = dense.gradient(weights);

    for (const FrameState& state : {FrameState::from_weights(teacher, weights, dense.directions),
                                    FrameState::from_moments(teacher, dim, gram, alignment)}) {
      CHECK(state.factor().rows() == modes + std::min(width, dim - modes));
      CHECK(distance(state.gram(), gram) < 1e-12);
      CHECK(distance(state.alignment(), alignment) < 1e-12);
      CHECK(distance(state.capture(), dense.capture(weights)) < 1e-10);
      CHECK(distance(state.overlaps(), dense.capture(weights).diagonal()) < 1e-10);
      CHECK(relative_error(state.risk(), dense.risk(weights)) < 1e-11);
      CHECK(distance(product(state.factor().transpose(), state.gradient()),
                     product(weights.transpose(), gradient)) < 1e-10);
      CHECK(distance(state.gradient().topRows(modes),
                     product(dense.directions.transpose(), gradient)) < 1e-10);
    }
  }
}

TEST_CASE("the gradient is the risk's derivative") {
  const FrameState state = random_state(30, 4, 3);
  const Matrix step = 1e-6 * Random().normal(7, 4);
  const auto risk = [&](const Matrix& factor) {
    return FrameState(state.teacher(), 30, factor).risk();
  };
  const double change = (risk(state.factor() + step) - risk(state.factor() - step)) / 2;
  CHECK(std::abs(change - state.gradient().cwiseProduct(step).sum()) < 1e-14);
}

TEST_CASE("the risk keeps its digits near the teacher") {
  // Tilting one column by x out of the teacher's span gives R = 2 x^2 mu / P + O(x^4).
  const Matrix weights{{2, 0}, {0, 1}, {1e-12, 0}};
  const double risk = FrameState::from_weights(Teacher(list({2, 0.5})), weights).risk();
  CHECK(relative_error(risk, 2e-24) < 1e-9);
}

TEST_CASE("zero weights have no overlap and no gradient") {
  const FrameState state = random_state(9, 3, 2, 0);
  CHECK(state.risk() == 1.25 + (1.5 * 1.5 / 2));
  CHECK(distance(state.overlaps(), Vector::Zero(2)) == 0);
  CHECK(distance(state.gradient(), Matrix::Zero(5, 3)) == 0);
  CHECK(FrameState::from_moments(state.teacher(), 9, state.gram(), state.alignment()).risk() ==
        state.risk());
}

TEST_CASE("a random start has the moments of Gaussian weights, at any d") {
  for (const auto& [dim, width] :
       {std::pair<Index, Index>{12, 4}, {5, 8}, {1'000'000'000'000, 3}}) {
    const RandomStart start{Teacher::power_law(2, 1), dim, width, 3};
    std::array<RunningMean, 3> means;
    for (Index replica = 0; replica < 4000; ++replica) {
      const FrameState state = start.draw(seed(), replica);
      const Matrix gram = state.gram() / 9;
      const auto d = static_cast<double>(dim);
      means[0].add(d * std::pow(gram(width - 1, width - 1) - 1, 2) / 2);
      means[1].add(d * std::pow(gram(1, width - 1), 2));
      means[2].add(d * state.overlaps()[1] / static_cast<double>(std::min(dim, width)));
    }
    for (const RunningMean& mean : means) {
      CHECK(std::abs(mean.estimate().value - 1) <
            (5 * mean.estimate().standard_error.value()) + 1e-9);
    }
  }
}

TEST_CASE("impossible models are refused") {
  const Teacher teacher = Teacher::power_law(2, 1);
  Matrix weights = Matrix::Ones(4, 3);
  CHECK_REFUSED(Teacher(list({1, 0})), "mode 2 is 0");
  CHECK_REFUSED(Teacher::power_law(3, NAN), "gamma");
  CHECK_REFUSED(random_state(3, 2, 4), "do not fit");
  CHECK_REFUSED(random_state(10'000'000, 5'000'000, 4), "memory");
  CHECK_REFUSED(FrameState::from_weights(teacher, weights, Matrix::Ones(4, 2)), "orthonormal");
  CHECK_REFUSED(FrameState::from_weights(teacher, weights, Matrix::Identity(2, 4)), "is 2 x 4");
  CHECK_REFUSED(FrameState::from_moments(teacher, 9, Matrix::Identity(3, 3), Matrix::Ones(3, 2)),
                "positive semidefinite");
  CHECK_REFUSED(FrameState::from_moments(teacher, 3, Matrix::Identity(3, 3), Matrix::Zero(3, 2)),
                "rank");
  weights(2, 1) = NAN;
  CHECK_REFUSED(FrameState::from_weights(teacher, weights), "row 3, column 2 is nan");
}

TEST_CASE("a saved state reads back exactly") {
  const FrameState state = random_state(1'000'000'000, 5, 3);
  const SavedState read = parse_state(format_state({state, 2.5, 40}), "file");
  CHECK(distance(read.state.factor(), state.factor()) == 0);
  CHECK(distance(read.state.teacher().strengths(), state.teacher().strengths()) == 0);
  CHECK(read.state.dim() == state.dim());
  CHECK(read.time == 2.5);
  CHECK(read.batches_drawn == 40);
}

TEST_CASE("a state file of version 1 opens, and a faulty one says why not") {
  const auto parse = [](const std::string& fields) {
    return parse_state(R"({"dim": 5, "mu": [1], )" + fields + "}", "file").state;
  };
  CHECK(parse(R"("format": "bbpflow-state", "format_version": 1, "t": 0, "batches_drawn": 0,
                 "Q": [[25]], "M": [[3]], "C": [[0.36]], "Y": [[3], [4]])")
            .overlaps()[0] == doctest::Approx(0.36));
  CHECK(distance(parse(R"("Q": [[25]], "M": [[3]])").factor().cwiseAbs(), list({3, 4})) < 1e-14);
  CHECK_REFUSED(parse(R"("Q": [[26]], "Y": [[3], [4]])"), "disagrees with Y");
  CHECK_REFUSED(parse(R"("Q": [[25]])"), "M: is missing");
  CHECK_REFUSED(parse(R"("Y": [[3], [4, 1]])"), "differ in length");
  CHECK_REFUSED(parse(R"("format_version": 2)"), "upgrade");
  CHECK_REFUSED(parse(R"("Q": [[25)"), "not a saved state");
}
