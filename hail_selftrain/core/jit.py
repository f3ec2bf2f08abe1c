"""The one place where numba's options are set.

Kernels use plain loops for `@`, `np.where`, `np.median` and copies between slices: numba takes over a second to compile
each of those, which every first fit and every new executor would wait for.
"""

import numba

# NaN and infinity keep their meaning, because they are how a diverged fit is noticed.
_FAST_MATH = {"contract", "reassoc", "arcp", "nsz"}

kernel = numba.njit(cache=True, nogil=True, fastmath=_FAST_MATH, error_model="numpy")
# For a kernel that allocates nothing: numba would count references to its arrays at each branch of an inlined call.
bare_kernel = numba.njit(cache=True, nogil=True, error_model="numpy", _nrt=False)  # type: ignore[call-overload]
inline = numba.njit(inline="always", fastmath=_FAST_MATH, error_model="numpy")
