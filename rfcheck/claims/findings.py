"""Where a published statement disagrees with its own proof, or has a counterexample. docs/findings.md has these too."""

from typing import NamedTuple


class Finding(NamedTuple):
    """`refuted` and `corrected` are ids of steps. `witness` can be checked by hand."""

    title: str
    source: str
    cause: str
    witness: str
    consequence: str
    refuted: tuple[str, ...] = ()
    corrected: tuple[str, ...] = ()


# Statements that are false as printed.
FINDINGS = (
    Finding(
        "Lemma 13 of RF-Express's proof is false for large C",
        "Ménard et al. (2021), Lemma 13, p. 36",
        "With Λ = 11α(A + E)(C + D), the proof reaches τ ≤ Λ·τ^(5/8) and concludes τ ≤ Λ^(8/5). It should be Λ^(8/3).",
        "With A = 0.001, B = D = E = 1, C = 1e9 and α = e, τ = 2.5e21 meets the hypothesis. The bound is 1.62e21.",
        "The lemma is proved with 8/3 for 8/5. That multiplies the constants that it gives Theorems 1 and 2 by 25/9, "
        "and changes "
        "no rate.",
        ("inversion-as-printed",),
        ("inversion",),
    ),
    Finding(
        "RF-Express stops at ε/2, and its proof uses ε",
        "Ménard et al. (2021), Algorithm 1, p. 5, against pp. 7 and 23",
        "Before the stop, the rule gives only ε/2 ≤ 3e√w + w. The proof sums ε ≤ 3e√w + w.",
        "At ε = 0.1 and w = 1e-4, 3e√w + w = 0.082. The run has not stopped, and the bound is below ε.",
        "Equation 19 holds with ε/2 for ε, which multiplies the bound on τ by about 4. The PAC guarantee stands.",
        ("before-stop-as-printed", "tau-bound-from-stopping-rule"),
        ("before-stop", "tau-bound"),
    ),
    Finding(
        "The constant 5587 in RF-Express's stopping time does not follow",
        "Ménard et al. (2021), Theorem 1, pp. 5 and 23",
        "Equation 19 and Lemma 13 as printed give 3491.6·(8/5)² = 8939. The printed 5587 equals 3491.6·(8/5), with "
        "the factor not squared.",
        "At S = 30, A = H = 1, ε = 1e-6 and δ = 0.999, τ = 3.7e24 satisfies equation 19. The stated bound is 3.5e24.",
        "With ε/2, 8/3, and the 55e^(5/2) that the proof allows for its 55e³, "
        "τ ≤ 9973e⁶·(4Z/ε²)·log²(2e¹⁸Z/ε) + 1, for Z = H³SA·(log(3SAH/δ) + S). The stated "
        "bound is unproved, not refuted: runs stop far below it.",
        ("stopping-constant-as-printed", "tau-bound-as-printed"),
        ("stopping-constant", "tau-bound", "stopping-time-as-proved"),
    ),
    Finding(
        "A constant in Lemma 17 of the paper on MVP is 6% too small",
        "Zhang et al. (2024), Lemma 17, second inequality, p. 23 of the revision of February 2024",
        "It gives Σ E[X] ≥ 3·Σ X + l·log(1/δ), at any n, probability at most δ. Rare events stay away that long with "
        "probability near δ, which leaves nothing for the paths that cross later.",
        "Toss a coin with p = 0.01, at l = 1 and δ = 0.1. No head in 231 tosses has probability 0.098. One head in "
        "those, and none in the next 300, has 0.011. Both cross, and 0.109 is above δ.",
        "The lemma is proved with 1.07·l·log(1/δ), since exp(λ·Σ(E[X] − 3X)/l) is a supermartingale at λ = 1/1.07. "
        "No theorem changes: its uses on pp. 54 and 55 have room for that.",
        ("mean-below-its-sum-as-printed",),
        ("mean-below-its-sum",),
    ),
    Finding(
        "An L1 radius with no S is false, as Qian et al. showed",
        "Agrawal and Jia (2017), Lemma C.2, as quoted and refuted by Qian et al. (2018), p. 2",
        "The mean of ‖p̂ − p‖₁ grows as √(S/n).",
        "Take p uniform on 100 outcomes, n = 2 and δ = 0.1. Then ‖p̂ − p‖₁ ≥ 1.96 always. The radius is 1.52.",
        "Use Weissman's radius, which has S. Neither UCB-VI's proof nor RF-Express's relies on the false one.",
        ("l1-dimension-free",),
        ("l1-weissman",),
    ),
)

# Misprints, and a constant that is stated but not proved. No result depends on them.
REMARKS = (
    Finding(
        "RF-RL-Explore's lower-order term has S⁴, not S²",
        "Ménard et al. (2021), Table 1, p. 3",
        "A misprint: Kaufmann et al. (2021), p. 8, have S⁴AH⁷/ε.",
        "SH runs of S²AH⁴/z episodes, at z = ε/(2SH²), are 2H⁷S⁴A/ε episodes.",
        "The comparison favours RF-Express by more.",
        ("explore-rate-as-printed",),
        ("explore-rate",),
    ),
    Finding(
        "UCB-VI's regret bound states the constant 2, and its proof reaches 4",
        "Wang, Lecture 9, Theorem 1, known only from a machine transcription",
        "The bound on each episode and the bound on Σ 1/√n each bring a factor of 2.",
        "2H√(SL)·2H√(SAK) = 4H²S·√(AKL).",
        "The stated bound is unproved, not refuted. Centring V̂′ wins the factor back for S ≥ 4, up to an added 2.",
        ("regret-constant-as-stated",),
        ("regret-constant", "episode-regret-centred", "regret-as-proved"),
    ),
    Finding(
        "The loops of RF-UCRL and BPI-UCRL have their conditions reversed",
        "Kaufmann et al. (2021), Algorithm 1, p. 7, and Algorithm 2, p. 22",
        "A misprint: both run while the bound is at most ε/2.",
        "Before any episode the bound is at its largest, so neither loop would start.",
        "None: the text has the stopping rules right, and rfcheck follows it.",
    ),
    Finding(
        "Equation 12 of the regret lower bound lacks a square",
        "Domingues et al. (2021), equation 12, p. 14",
        "The best ε has the factor 1 − 1/M, with M = H̄LA, and so has the bracket that it multiplies.",
        "ε·(1 − 1/M)/2 at ε = (1 − 1/M)·√(M/T)/(2√2) is (1 − 1/M)²·√(M/T)/(4√2).",
        "No rate changes. `regret-floor-sharp` checks the form with the square.",
    ),
)
