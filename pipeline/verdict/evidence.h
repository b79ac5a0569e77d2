#pragma once

#include "pipeline/refine/finish.h"
#include "pipeline/verdict/judge.h"

namespace ninefold {

/// How well the leader fits at `pose`, alone and against its rivals.
Fit measure_fit(const Ranking& ranking, const Pose& pose);

/// All that the verdict rests on, at the final pose.
Evidence measure(const Answer& answer, const Ranking& ranking, const FinishSchedule& schedule);

}  // namespace ninefold
