"""The two forms that rows of data come in."""

import numpy as np
import scipy.sparse as sp

type Matrix = np.ndarray | sp.csr_array
