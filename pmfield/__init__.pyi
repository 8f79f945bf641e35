from . import datasets as datasets
from . import theory as theory
from .api.fitting import fit as fit
from .api.fitting import fit_histogram as fit_histogram
from .api.fitting import fit_intervals as fit_intervals
from .api.loading import load as load
from .api.sampling import sample as sample
from .api.validating import exact_log_evidence as exact_log_evidence
from .api.validating import mcmc_log_evidence as mcmc_log_evidence
from .api.validating import validate as validate
from .estimate import Estimate as Estimate
from .explorer import explore as explore
from .grids.grid import Grid as Grid
from .grids.warp import Warp as Warp
from .mcmc.draws import SamplingWarning as SamplingWarning
from .plots.style import STYLE as STYLE
from .pymc.counts import DensityCounts as DensityCounts
from .pymc.density_field import DensityField as DensityField
from .pymc.points import DensityPoints as DensityPoints
from .results.fit import Fit as Fit
from .results.model_check import ModelCheck as ModelCheck
from .results.posterior import Posterior as Posterior
from .results.report import Report as Report
from .saddle.newton import ConvergenceError as ConvergenceError

__version__: str
