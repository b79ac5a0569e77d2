#pragma once

// Fields are fitted to coarse copies of the scans. The finer detail, which they have not seen, then
// says how far to believe each, and where. Every belief runs from 0 to 1.

#include "pipeline/warp/level.h"

namespace ninefold {

/// That the scans are deformed throughout. Unlike contrasts put edges in different places, which a
/// soft field can follow better than a stiff one, so only the stiff one is asked.
float is_deformed(const WarpTask& task, const Agreement& none, const Agreement& stiff);
/// The same for each neighbourhood. All are, if the whole is.
Eigen::ArrayXf where_deformed(const WarpTask& task, const Agreement& none, const Agreement& stiff);

/// That the deformation is too detailed for a stiff field, as it is between two individuals.
float is_soft(const WarpTask& task, const Agreement& none, const Agreement& stiff,
              const Agreement& soft);
/// Where the soft field is then the better start.
Eigen::ArrayXf where_soft(const Agreement& stiff, const Agreement& soft);
/// Where soft steps beat a finished stiff field by more than fitting noise or contrast does: a part
/// has grown, in a body that only bends.
Eigen::ArrayXf where_detailed(const Agreement& finished, const Agreement& soft);

}  // namespace ninefold
