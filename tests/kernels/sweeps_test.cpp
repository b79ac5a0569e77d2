#include <cmath>

#include "tests/support/backends.h"

namespace ninefold::testing {
namespace {

class Sweeps : public OnBackend {
 protected:
  /// A row holds two runs that overlap, and its two ends.
  static constexpr Int3 kSize{27, 7, 5};
  static constexpr Float3 kPerMm{0.5F, 0.4F, 0.25F};

  static Float3 place_mm(Int3 cell) { return each_times({2, 2.5F, 4}, to_float(cell)); }
  static float length(Float3 v) { return std::sqrt(dot(v, v)); }
  static bool is_inner(Int3 cell) { return contains(kSize - Int3{2, 2, 2}, cell - Int3{1, 1, 1}); }

  Layers blank(int layers) {
    return {held_.emplace_back(backend().allocate<float>(layers * cell_count(kSize))).data(),
            kSize};
  }
  /// Three layers, from a function of the cell.
  template <class Vector>
  Layers field(const Vector& vector) {
    std::vector<float> values(3 * cell_count(kSize));
    for (std::int64_t i = 0; i < cell_count(kSize); ++i) {
      Layers{values.data(), kSize}.set(i, vector(cell_at(i, kSize)));
    }
    const Buffer<const float> shared = backend().upload(values);
    held_.push_back({std::const_pointer_cast<float>(shared.memory), shared.size});
    return {held_.back().data(), kSize};
  }
  Layers even(Float3 vector) {
    return field([&](Int3) { return vector; });
  }
  /// The largest value of `error(cell, layers, index)` over the job's output.
  template <class Job, class Error>
  float worst(const Job& job, int layers, const Error& error) {
    backend().sweep(job);
    std::vector<float> values(layers * cell_count(kSize));
    backend().read_bytes(job.out.data, values.data(), values.size() * sizeof(float));
    float most = 0;
    for (std::int64_t i = 0; i < cell_count(kSize); ++i) {
      const float one = std::abs(error(cell_at(i, kSize), Layers{values.data(), kSize}, i));
      most = std::isnan(one) ? INFINITY : std::max(most, one);
    }
    return most;
  }

 private:
  std::vector<Buffer<float>> held_;
};
INSTANTIATE_TEST_SUITE_P(Kernels, Sweeps, every_backend(), backend_label);

TEST_P(Sweeps, ALookSamplesThroughTheFieldAndLeavesOutWhatAMaskDoes) {
  constexpr Int3 kMoving{23, 9, 8};
  const std::vector<float> voxels = random_values(cell_count(kMoving), 1);
  const Volume moving = volume_of(voxels, kMoving);
  const Volume mask = volume_of({0, 1}, {2, 1, 1});
  const auto shift = [](Int3 cell) { return Float3{std::sin(place_mm(cell).y), 0.7F, -1}; };
  const Affine3f place{{{0.9F, 0.05F, 0}, {-0.1F, 1, 0.1F}, {0, 0.1F, 1.1F}}, {0.3F, 0.2F, 1}};
  const Affine3f halves{{{0.07F, 0, 0}, {}, {}}, {-0.4F, 0, 0}};
  const LookJob job{blank(kSeenLayers),
                    even({0.5F, 0, 0}).data,
                    {mask.view(), halves},
                    field(shift),
                    kPerMm,
                    moving.view(),
                    {},
                    place};
  const auto error = [&](Int3 cell, const Layers& out, std::int64_t i) {
    const Float3 at = place * (to_float(cell) + each_times(kPerMm, shift(cell)));
    const float value = trilinear({voxels.data(), kMoving}, at);
    const float counts = cell.x < 13 ? 0 : clamp_to(depth_within(kMoving, at) + 1, 0.F, 1.F);
    return length(out.vector(i) - Float3{counts, value, value * value}) +
           std::abs(out[kProduct][i] - value / 2);
  };
  EXPECT_LT(worst(job, kSeenLayers, error), 2e-5);
}

TEST_P(Sweeps, APullLeadsToTheMatchWhetherContrastIsAlikeOrReversed) {
  // Both are ramps along x with a deviation of 0.1 in each window, and the moving one lags a voxel.
  for (const float sign : {1.F, -1.F}) {
    const auto ramp = [](Int3 cell) { return 0.02F * static_cast<float>(cell.x); };
    const Layers fixed = field([&](Int3 c) { return Float3{ramp(c), ramp(c) * ramp(c) + 0.01F}; });
    const Windows windows{field([&](Int3 c) { return Float3{sign * (ramp(c) - 0.02F)}; }).data,
                          even({1, 0, 0}).data, 0, field([&](Int3 c) {
                            return Float3{sign * ramp(c), ramp(c) * ramp(c) + 0.01F,
                                          sign * (ramp(c) * ramp(c) + 0.008F)};
                          }),
                          fixed};
    PullJob job{blank(3), PullJob::Part::pull, windows, fixed.data, {0.5F, 0.5F, 0.5F}};
    const float weight = 0.8F / (1 - 0.75F * 0.64F);
    const auto error = [&](Int3 cell, const Layers& out, std::int64_t i) {
      return is_inner(cell) ? length(out.vector(i) - Float3{weight * 0.2F * 0.2F, 0, 0}) : 0;
    };
    EXPECT_LT(worst(job, 3, error), 5e-4);
    job.part = PullJob::Part::squares;  // The same, so that their ratio is the voxel.
    EXPECT_LT(worst(job, 3, error), 5e-4);
    const auto agreement_error = [&](Int3, const Layers& out, std::int64_t i) {
      return out[1][i] - 0.8F * sign;
    };
    EXPECT_LT(worst(AgreementJob{blank(4), windows}, 4, agreement_error), 0.01);
  }
}

TEST_P(Sweeps, AStepSolvesItsCurvatureAndActsBeforeTheField) {
  const Linear3f bend{{2, 0.3F, -0.2F}, {0.3F, 1, 0.4F}, {-0.2F, 0.4F, 3}};
  const Float3 step{0.5F, -0.8F, 1};
  const Linear3f slopes{{0.1F, 0, 0.02F}, {0, -0.05F, 0}, {0.03F, 0, 0}};
  StepJob job{.out = blank(3),
              .shifts = field([&](Int3 cell) { return slopes * place_mm(cell); }),
              .parts = {even(bend * step), even({2, 1, 3}), even({0.3F, 0.4F, -0.2F})},
              .nodes_per_mm = kPerMm,
              .anisotropy = 1,
              .longest_mm = 2,
              .along = {}};
  const auto error_from = [&](Float3 taken) {
    return worst(job, 3, [&](Int3 cell, const Layers& out, std::int64_t i) {
      return is_inner(cell) ? length(out.vector(i) - taken - slopes * (place_mm(cell) + taken)) : 0;
    });
  };
  EXPECT_LT(error_from(step), 1e-5);
  job.longest_mm = length(step) / 2;
  EXPECT_LT(error_from(0.5F * step), 1e-5);
  job.along = {0, 1, 0};
  EXPECT_LT(error_from({0, (bend * step).y, 0}), 1e-5);
}

TEST_P(Sweeps, AnEvenStretchHasItsDeterminantAndIsNotRelaxed) {
  const Linear3f slopes{{0.2F, 0, 0.1F}, {0.05F, -0.3F, 0}, {0, 0.1F, 0.1F}};
  const Layers shifts = field([&](Int3 cell) { return slopes * place_mm(cell); });
  const float volume = spanned_volume({1.2F, 0, 0.1F}, {0.05F, 0.7F, 0}, {0, 0.1F, 1.1F});
  EXPECT_LT(worst(SqueezeJob{blank(1), shifts, kPerMm}, 1,
                  [&](Int3, const Layers& out, std::int64_t i) { return out[0][i] + volume; }),
            1e-5);
  const auto error = [&](Int3 cell, const Layers& out, std::int64_t i) {
    return is_inner(cell) ? length(out.vector(i) - slopes * place_mm(cell)) : 0;
  };
  EXPECT_LT(worst(RelaxJob{blank(3), shifts, kPerMm, 0.5F, 1}, 3, error), 1e-5);
}

TEST_P(Sweeps, OnlyANodeThatFoldsIsHeldBackByTheBarrier) {
  // The spike at x = 12 overtakes its neighbour at 14, which shows at 13.
  const auto spike = [](Int3 cell) { return Float3{cell.x == 12 ? 6.F : 0, 0, 0}; };
  const auto error = [](Int3 cell, const Layers& out, std::int64_t i) {
    return cell.x == 11 ? 0 : out[0][i] - (cell.x == 12 ? 6 : cell.x == 13 ? 6.F / 7 : 0);
  };
  EXPECT_LT(worst(RelaxJob{blank(3), field(spike), kPerMm, 0, 0.1F}, 3, error), 1e-5);
}

TEST_P(Sweeps, AnInverseIsFoundFromNothing) {
  const auto bent = [](Int3 cell) {
    const Float3 at = place_mm(cell);
    return Float3{5 * std::sin(0.13F * at.x), 2 * std::cos(0.2F * at.x + 0.2F * at.z),
                  std::sin(0.3F * at.y)};
  };
  std::vector<Float3> own;
  own.reserve(cell_count(kSize));
  for (std::int64_t i = 0; i < cell_count(kSize); ++i) {
    own.push_back(bent(cell_at(i, kSize)));
  }
  const HandOverJob job{blank(3),
                        0,
                        true,
                        {},
                        {even({}), {}, {1, 1, 1}, kPerMm},
                        {field(bent), {}, {1, 1, 1}, kPerMm},
                        12};
  const auto error = [&](Int3 cell, const Layers& out, std::int64_t i) {
    const Float3 back{out.data[3 * i], out.data[3 * i + 1], out.data[3 * i + 2]};
    const Float3 at = to_float(cell) + each_times(kPerMm, back);
    return length(back + blend(own, cell_around(kSize, at)).value);
  };
  EXPECT_LT(worst(job, 3, error), 1e-3);
}

}  // namespace
}  // namespace ninefold::testing
