"""The float tolerances of models, planners and oracles. Those that can change a verdict are in judge/thresholds.py."""

# A row saved as float32 misses 1 by up to about 1e-7. Anything further off than this is a fault in the model.
ROW_SUM = 1e-6

# Times H², the lead in Q̂ that a worst reward gives the planned action: four units in the last place per stage of values
# up to H, so that a planner picks that action in whatever order it sums. It costs the gap at most H³ times this.
GREEDY_MARGIN = 2.0**-50

# A bracket is exact once its ends agree to this share, beside the cost of GREEDY_MARGIN. Branch and bound drops a
# branch that could gain less than a tenth of it, since tied policies differ by rounding and would all be visited.
BRACKET_RELATIVE = 1e-9

# A compiled formula and its Python original differ by the rounding of their library functions, made larger by
# cancellation. A wider gap means that they compute different things, as when a 64-bit integer wraps.
COMPILED_FORMULA = 1e-6

# Mean rewards that differ by less than this share of their size differ only by the rounding of the means. A loader
# treats them as equal, since stretching them over [0, 1] would turn that rounding into the model's rewards.
REWARD_SPREAD = 1e-13

# The planning gap's simplex method works on entries of order 1. It stops once no reward breaks its limits by more than
# the first, and never pivots on less than the second. Both ends are recomputed afterwards, so neither can falsify one.
SIMPLEX_COST = 1e-13
SIMPLEX_PIVOT = 1e-11

# The tightest feasibility tolerance that HiGHS accepts. Its default, 1e-7, would leave brackets open.
HIGHS = 1e-10

# Some quantities, such as the stopping time on a deterministic model, hardly vary between runs, so a formula merely
# rearranged could shift them significantly. A median has drifted only if it also moved by more than this share.
DRIFT = 0.01

# The KL solver's dual is flat at its best point, so a last step below the first costs about its square. The dual's
# slope is at most 1, so stopping at the second, times the largest gap, costs no more than that. Both errors are on the
# safe side. Rounding in an exponent of up to 35 is not, so the third, times the largest gap, is added to cover it.
KL_STEP = 1e-5
KL_SMALLEST_DUAL = 1e-15
KL_ROUNDING = 1e-13

# A lemma's p̂ is put this share short of the edge of its confidence set, so that it is still inside in high precision.
CONFIDENCE_EDGE = 1e-6

# States gain alike from one more stage once their gains agree to this share of the largest value. It is what the sum in
# a backup over 32 states may lose to rounding, and the planner errs by at most this at each stage that it then skips.
SETTLED_GAIN = 2.0**-48
