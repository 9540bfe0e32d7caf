"""Coherence, tangent spaces and error bounds. These names are provisional: they may change in any release.

"The paper" is *Nonconvex Matrix Completion with Linearly Parameterized Factors*, and equation
numbers are its own. "The notes" are *Matrix Completion*, on recovery by least nuclear norm.
A `matrix` is an array, a pair of factors (X, Y), or a model.
"""

from matfill.theory.geometry import SecondOrder, check_local_minimum, correlated_factorization
from matfill.theory.guarantees import Guarantee, general_bound, psi, skew_bound, subspace_bound
from matfill.theory.objective import Objective
from matfill.theory.sample_size import SampleSizes, recht_bound, sample_sizes
from matfill.theory.sampling import sample_independent, sample_symmetric, sample_with_replacement
from matfill.theory.spectrum import Spectrum, coherence, condition_number, joint_coherence, spectrum, youla
from matfill.theory.tangent import TangentSpace
