"""Every number that can change a verdict, each with its derivation or the test that calibrates it.

Sample sizes and budgets of work are not here. They decide how much is tried, and no error rate depends on them.
"""

# Sampling error. tests/judge/test_calibration.py measures both rates under each quantifier.

# The chance of a false `refuted` anywhere in one check.
FALSE_ALARM = 1e-6
# The chance that a sample's interval misses; each end takes half. `holds` reads one end of at most two samples.
INTERVAL_RISK = 0.01
# A search climbs to where a true bound is tight, and no sample shows a chance of exactly δ. Such a case does not speak
# against the statement if its interval holds δ and ends below this multiple, which takes about 500 trials.
TIGHT = 1.5
# The shares of its wealth that the test of a mean bets. Any fixed list in (0, 1) is valid; this one has a stake within
# a factor of 2 of the best, for means from 1% of their range up.
STAKES = (0.98, 0.8, 0.5, 0.25, 0.1, 0.03, 0.01)

# Rounding.

# Two backward inductions over values up to H differ by about H²·2⁻⁵³, which is 1e-10 at H = 1,000. A bound is violated
# only by more than this, so a tie such as V̂ = V* on a deterministic model is no violation.
VALUE = 1e-10
# The sides of a lemma about draws are as small as 1/n = 1e-12, so it gets this in place of VALUE near 0.
VALUE_OF_DRAWS = 1e-14
# A lemma that cannot run in high precision is violated only by more than this times 1 + |right side|, since a root
# near 0 turns a rounding error of 1e-16 into 1e-8. Means are always taken in doubles.
LEMMA_IN_DOUBLES = 1e-6
# In doubles p̂ − p errs by 1e-16, which a lemma may multiply by n. The margin above grows by this share for each draw.
ROUNDING_PER_DRAW = 1e-14
# The same data summed in another order gives values that agree to this share, for the same reason.
SAME_VALUES = 1e-6
# An exact sum leaves out each outcome whose probability is below the first share of what the claim allows. With at most
# 60,000 outcomes that is less than the second share, by which the sum has to pass what is allowed.
NEGLIGIBLE = 1e-10
SUM_ROUNDING = 1e-5

# Batches. tests/engine/test_agreement.py holds batched runs against exact ones, and tests/judge/test_batches.py has
# true and false claims on each side of these.

# A batch inflates regret and stopping time by about η/2, which is under 2% at this η.
FINE_ETA = 0.03
# A batched cost violates its bound only if it passes it by this share, which is six times that inflation.
BATCHED_COST = 0.1
# In one batch at η ≤ 0.9 a confidence width shrinks by at most √1.9 and its estimate moves by about a third of the
# width. So a run whose ratio passed this may have crossed its bound between two replannings.
NEAR = 0.6
# An overshoot is proportional to η, so at a tenth of η it keeps a tenth of its depth, and a true violation all of it.
# A violation that keeps less than the first share is the batches'. One that keeps more than the second is real.
FADES = 0.2
PERSISTS = 0.5

# Growth with a size. tests/checking/test_sharpest_and_rates.py and tests/lemmas/test_search.py have rates on each side.

GROWTH_CONFIDENCE = 0.95
# A factor log x has the slope 1/log x. The last step must pass that by this much, as √x does by 0.26 from 32 to 128.
BEYOND_A_LOGARITHM = 0.1
# From 8 to 128, three logarithms of SAH/δ leave 0.18 to a power that is fitted beside a logarithm of S.
LEAST_DIVERGENCE = 0.2
# The share of K·H below which the worst regret must be. A learner that still plays at random has 0.25 or more.
BEGUN_TO_LEARN = 0.1
# A lemma's ratio is followed to sizes in the thousands, where a logarithm adds under 0.15. It must also keep this share
# of its power from one step to the next, which the approach to a limit does not.
LEAST_POWER = 0.15
KEPT_POWER = 0.75

# The sanity checks of convergence. tests/claims/test_sanity_checks.py has the faults that they must refute, and the
# slow but correct learners that they must not. Amounts are in units of the largest reward.

# Below these, V̂ − V*, an error bound and a policy's loss need to fall no further.
SMALL = {"excess": 1e-3, "error_bound": 1e-3, "loss": 0.02}
# A quantity has fallen if it is below the first share of what it was. It is flat above the second, moves at all below
# the third, and is on its way to 0 if a fourfold run takes it below the fourth.
FALLEN, FLAT, MOVING, FALLING_FAST = 0.9, 0.95, 0.99, 0.7
# It stands still if a fourfold run changes it by under this share.
STILL = 1e-3
# Its limit is extrapolated only if each fall is at most this share of the one before: 4^(−1/5), a rate of K^(−1/5).
SHRINKING_FALLS = 0.75
# A limit below this share of the present value is taken for 0.
VANISHING_LIMIT = 0.3
# A wrong limit is at least the first amount, two extrapolations agree on it to the second share, and the quantity is
# within the third factor of it.
LEAST_WRONG_LIMIT, AGREEING_LIMITS, LIMIT_REACHED = 0.05, 0.1, 1.3
# A policy is worse than chance if it loses this many times what random play does.
WORSE_THAN_CHANCE = 1.2
# No shorter run can refute convergence.
SHORTEST_JUDGED = 1024
# Widths at two δ are compared at every stage once V̂ − V* is below this, and a bonus must be finite from this count.
NEARLY_CONVERGED, ENOUGH_VISITS = 0.05, 1000
