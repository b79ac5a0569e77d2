#include "pipeline/realign/realign.h"

#include "tests/support/phantom.h"

namespace ninefold::testing {
namespace {

class Realigning : public Phantoms {
 protected:
  static constexpr int kCount = 10;

  Realigning() {
    const std::vector<float> v = random_values(std::int64_t{6} * kCount, 7, -1.5, 1.5);
    for (std::size_t i = 0; i < v.size(); i += 6) {
      poses_.push_back(affine_from(rotation_from_euler({v[i], v[i + 1], v[i + 2]}),
                                   {v[i + 3], v[i + 4], v[i + 5]}));
    }
  }

  /// `value(frame, place in the scanner, the body's value there)`, and noise.
  template <class Value>
  void draw_frames(const Value& value) {
    for (int frame = 0; frame < kCount; ++frame) {
      std::vector<float> voxels = random_values(grid_.voxel_count(), frame, 0, 0.02F);
      const Affine back = poses_[frame].inverse();
      for (std::int64_t i = 0; i < grid_.voxel_count(); ++i) {
        const Vector3 at = grid_.world_from_index * widen(cell_at(i, narrow(grid_.size)));
        voxels[i] += static_cast<float>(value(frame, at, body_(back * at)));
      }
      frames_.emplace_back(grid_, std::move(voxels));
    }
  }
  void draw_frames() {
    draw_frames([](int, const Vector3&, double value) { return value; });
  }

  Realignment realigned(const Reference& reference = {std::int64_t{0}}) {
    return realign(backend(), {grid_, kCount, [&](std::int64_t i) { return frames_[i]; }},
                   reference);
  }

  void expect_found(const Realignment& made, double tolerance_mm, std::vector<int> spoilt = {}) {
    for (int i = 0; i < kCount; ++i) {
      if (std::ranges::count(spoilt, i) == 0) {
        EXPECT_LT(error_mm(made.frames[i].moving_from_fixed, poses_[i] * poses_[0].inverse()),
                  tolerance_mm)
            << i;
        EXPECT_EQ(made.frames[i].verdict, Verdict::confident) << i;
      }
    }
  }

  Grid grid_ = grid_around({2, 3, -1}, {43, 39, 29}, {5, -7, 11}, {3.2, -3, 3.3});
  std::vector<Affine> poses_;
  std::vector<Image> frames_;
};
INSTANTIATE_TEST_SUITE_P(Pipeline, Realigning, both_devices(), backend_label);

TEST_P(Realigning, NeitherASlabsEdgeNorACoilsShadingBiasesTheMotion) {
  grid_ = grid_around({2, 3, -1}, {43, 39, 9}, {5, -7, 11});
  draw_frames([](int, const Vector3& at, double value) { return value * std::exp(at.x() / 200); });
  const Realignment made = realigned();
  expect_found(made, 0.1);
  EXPECT_EQ(made.verdict, Verdict::confident);
  EXPECT_EQ(std::ranges::count(made.frames, true, &FrameMotion::was_searched), 0);
  EXPECT_TRUE(made.frames[0].moving_from_fixed.matrix().isIdentity(0));
}

TEST_P(Realigning, FollowsAChangeOfContrast) {
  // The organs that were bright go dark, within an outline that stays where it was.
  draw_frames([&](int frame, const Vector3& at, double value) {
    const double core = blob(poses_[frame].inverse() * at, {54, 40, 32});
    return frame % 4 == 0 ? value : 0.4 * (value + core * (0.9 - 2 * value));
  });
  expect_found(realigned(), 0.3);
}

TEST_P(Realigning, OnlyALostFrameIsSearchedFor) {
  for (int i = 6; i < kCount; ++i) {
    poses_[i] = affine_from(rotation_from_euler({10, -15, 170}), {4, -3, 2}) * poses_[i];
  }
  draw_frames();
  const Realignment made = realigned();
  expect_found(made, 0.1);
  EXPECT_TRUE(made.frames[6].was_searched);
  EXPECT_EQ(std::ranges::count(made.frames, true, &FrameMotion::was_searched), 1);
}

TEST_P(Realigning, ARuinedFrameKeepsANeighboursPoseAndSpoilsNothing) {
  draw_frames();
  frames_[3] = Image(grid_, std::vector<float>(grid_.voxel_count(), NAN));
  frames_[8] = Image(grid_, random_values(grid_.voxel_count(), 5, 0, 1e4F));
  const Realignment made = realigned();
  expect_found(made, 0.1, {3, 8});
  EXPECT_TRUE(has(made.frames[3].reasons, "blank_frame"));
  EXPECT_TRUE(has(made.frames[8].reasons, "poor_fit"));
  for (const int i : {3, 8}) {
    EXPECT_EQ(made.frames[i].verdict, Verdict::no_match);
    EXPECT_EQ(made.frames[i].moving_from_fixed.matrix(),
              made.frames[i - 1].moving_from_fixed.matrix());
  }
  EXPECT_TRUE(has(made.reasons, "doubtful_frames"));
  EXPECT_THROW(realigned({std::int64_t{3}}), InputError);
}

TEST_P(Realigning, OneOfTwoFramesThatIsTornIsFlagged) {
  poses_[2] = affine_from(rotation_from_euler({0, 0, 40}), {10, 0, 0});
  draw_frames();
  std::vector<float> torn(frames_[2].voxels().begin(), frames_[2].voxels().end());
  std::copy_n(frames_[1].voxels().begin(), torn.size() / 2, torn.begin());
  const auto verdict_with = [&](const Image& second) {
    const auto frame = [&](std::int64_t i) { return i == 0 ? frames_[0] : second; };
    return realign(backend(), {grid_, 2, frame}, {}).verdict;
  };
  EXPECT_EQ(verdict_with(frames_[1]), Verdict::confident);
  EXPECT_NE(verdict_with({grid_, torn}), Verdict::confident);
}

TEST_P(Realigning, AStillMaskOverAllFramesDoesNotHideTheMotion) {
  draw_frames([](int, const Vector3& at, double value) { return at.norm() < 36 ? value : NAN; });
  expect_found(realigned(), 0.2);
}

TEST_P(Realigning, AMaskOnAnotherGridFollowsAPartInAStillBody) {
  draw_frames([&](int, const Vector3& at, double value) { return at.x() < 5 ? value : body_(at); });
  const Image mask = draw([](const Vector3& at) { return at.x() < -2 ? 1 : -1; },
                          grid_around({0, 0, 0}, {41, 41, 41}, {30, 0, 0}, {4, 4, 4}));
  expect_found(realigned({std::int64_t{0}, mask}), 0.2);
  const Image elsewhere =
      draw([](const Vector3&) { return 1; }, grid_around({900, 0, 0}, {5, 5, 5}, {0, 0, 0}));
  EXPECT_THROW(realigned({std::int64_t{0}, elsewhere}), InputError);
}

TEST_P(Realigning, ADirectionThatNothingShowsStaysPutAndIsUncertain) {
  grid_ = grid_around({0, 0, 0}, {43, 39, 17}, {0, 0, 0});
  for (int i = 0; i < kCount; ++i) {
    poses_[i] = shift_by({0.3 * i, 0, 0});
  }
  draw_frames([&](int frame, const Vector3& at, double) {
    return blob(poses_[frame].inverse() * Vector3(at.x(), at.y(), 0), {45, 35, 35});
  });
  const Realignment made = realigned();
  for (int i = 0; i < kCount; ++i) {
    EXPECT_LT(error_mm(made.frames[i].moving_from_fixed, poses_[i]), 0.2) << i;
    EXPECT_GT(made.frames[i].uncertainty_mm, 3);
    EXPECT_TRUE(has(made.frames[i].reasons, "imprecise"));
  }
}

TEST_P(Realigning, AShadingThatChangesIsNoMotion) {
  draw_frames([](int frame, const Vector3& at, double value) {
    return value * std::exp((frame - 4.5) * at.x() / 200);
  });
  expect_found(realigned(), 0.3);
}

TEST_P(Realigning, ALostSliceAndATwitchAreFlagged) {
  const Affine twitch = affine_from(rotation_from_euler({0, 0, 5}), Vector3::Zero());
  draw_frames([&](int frame, const Vector3& at, double value) {
    const double slice = (grid_.world_from_index.inverse() * at).z();
    if (frame == 3 && std::abs(slice - 14) < 0.5) {
      return 0.0;
    }
    return frame == 7 && slice > 16.5 ? body_(poses_[7].inverse() * twitch * at) : value;
  });
  const Realignment made = realigned();
  expect_found(made, 0.1, {3, 7});
  EXPECT_TRUE(has(made.frames[3].reasons, "damaged_frame"));
  EXPECT_TRUE(has(made.frames[7].reasons, "damaged_frame"));
}

TEST_P(Realigning, EddyCurrentsAreCorrectedAndAreNotTheHeadsMotion) {
  const Vector3 phase = grid_.axes().col(0);
  const std::vector<float> v = random_values(std::int64_t{3} * kCount, 11, -1, 1);
  Series series{grid_, kCount, [&](std::int64_t i) { return frames_[i]; }};
  std::vector<Affine> heads;
  for (std::size_t i = 0; i < kCount; ++i) {
    const Vector3 gradient =
        i == 0 ? Vector3::Zero() : Vector3(v[3 * i], v[3 * i + 1], v[3 * i + 2]).normalized();
    const double drift = 0.1 * static_cast<double>(i);
    series.gradients.emplace_back(30 * gradient);
    heads.push_back(affine_from(rotation_from_euler({drift, 0, -2 * drift}), {0, drift, 0}));
    poses_[i] = affine_from(Matrix3::Identity() + 0.03 * phase * gradient.transpose(),
                            2 * gradient.y() * phase) *
                heads[i];
  }
  draw_frames(
      [](int frame, const Vector3&, double value) { return frame == 0 ? value : value / 2; });
  const Realignment made = realign(backend(), series, {});
  EXPECT_EQ(made.eddy, Eddy::i);
  EXPECT_EQ(made.reference_frame, 0);
  expect_found(made, 0.15);
  for (int i = 0; i < kCount; ++i) {
    EXPECT_LT(error_mm(made.frames[i].head_from_fixed(), heads[i]), 0.15) << i;
  }
  series.gradients.clear();
  series.eddy = Eddy::j;
  EXPECT_THROW(realign(backend(), series, {}), InputError);
}

TEST_P(Realigning, AFewWeightedFramesDoNotTurnContrastIntoStretch) {
  // Fluid makes the outline 2 % larger without weighting, and there are no eddy currents.
  draw_frames([&](int frame, const Vector3& at, double value) {
    return frame == 0 ? body_(poses_[0].inverse() * at / 1.02) : value / 2;
  });
  for (const int weighted : {1, 3, 4}) {
    Series series{
        grid_,
        1 + weighted,
        [&](std::int64_t i) { return frames_[i]; },
        {Vector3::Zero(), Vector3::UnitX(), Vector3::UnitY(), Vector3::UnitZ(), {0.6, 0.8, 0}}};
    series.gradients.resize(series.count);
    for (const FrameMotion& frame : realign(backend(), series, {}).frames) {
      EXPECT_LT((frame.distortion.linear() - Matrix3::Identity()).norm(), 0.003) << weighted;
    }
  }
}

TEST_P(Realigning, CountsFromTheMeanPoseOrFromAnotherScan) {
  draw_frames();
  Eigen::Matrix4d total = Eigen::Matrix4d::Zero();
  for (const FrameMotion& frame : realigned({Reference::Mean{}}).frames) {
    total += frame.moving_from_fixed.matrix();
  }
  EXPECT_LT(error_mm(Affine(total / kCount), Affine::Identity()), 0.05);

  const Affine away = pose({far_.rotation_deg, far_.translation_mm});
  const Realignment made = realigned({moved(away)});
  EXPECT_EQ(made.grid.size, moving_grid(away).size);
  for (int i = 0; i < kCount; ++i) {
    EXPECT_LT(error_mm(made.frames[i].moving_from_fixed * away, poses_[i]), kPreciseMm) << i;
  }
}

}  // namespace
}  // namespace ninefold::testing
