"""Which PyTorch model a spec stands for."""

from lenbeam.models.checkpoint import Network
from lenbeam.models.predictor import Predictor
from lenbeam.models.recurrent import RecurrentSpec
from lenbeam.nn.decoder_only import DecoderOnly
from lenbeam.nn.encoder_decoder import EncoderDecoder
from lenbeam.nn.recurrent import Recurrent
from lenbeam.nn.transformer import Transformer


def load_model(network: Network, predictor: Predictor | None = None) -> EncoderDecoder:
    kind: type[EncoderDecoder] = Transformer
    if isinstance(network.spec, RecurrentSpec):
        kind = Recurrent
    elif network.spec.is_decoder_only():
        kind = DecoderOnly
    model = kind.load(network.spec, network.read, predictor)
    model.shortlist = network.shortlist() if network.shortlist else None
    return model
