# The public names. `X as X` tells a type checker that a name is exported.
from . import graphs as graphs
from . import metrics as metrics
from . import plot as plot
from ._core.errors import EigencutWarning as EigencutWarning
from ._core.errors import InputError as InputError
from .cluster.estimators.anndata import cluster_anndata as cluster_anndata
from .cluster.estimators.clustering import SpectralClustering as SpectralClustering
from .cluster.estimators.embedding import SpectralEmbedding as SpectralEmbedding
from .cluster.estimators.loading import load as load
from .cluster.estimators.multiview import MultiViewSpectralClustering as MultiViewSpectralClustering
from .cluster.tuning import tune as tune
from .data.tables.encoder import TableEncoder as TableEncoder
from .data.texts.encoder import TextEncoder as TextEncoder
from .explanation.explain import explain as explain
from .segmentation import Segmenter as Segmenter
from .segmentation import segment_image as segment_image
from .segmentation import segment_video as segment_video
from .solvers import KASP as KASP
from .solvers import LELVM as LELVM
from .solvers import LLL as LLL
from .solvers import LSC as LSC
from .solvers import ONGR as ONGR
from .solvers import SSSC as SSSC
from .solvers import Nystrom as Nystrom

__version__: str
