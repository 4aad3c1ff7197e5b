// From frames of audio to the input of the encoder's first layer.
// Its reference is `Convolutions` in lenbeam/nn/transformer.py.
#pragma once

#include "engine/model.h"
#include "engine/worker.h"

namespace lenbeam {

// Fills a row for each of the audio's positions, and computes no others. Returns the multiply-adds.
int64_t convolve(const Model& model, const Audio& audio, Worker& worker, Rows out);

}  // namespace lenbeam
