#include "engine/convolutions.h"

namespace lenbeam {
namespace {

constexpr int kSpanPositions =
    48;  // Their frames and the first convolution's outputs stay in cache.

// Both convolutions read zeros outside the window.
bool has_frame(const Audio& audio, int frame, int mel_bins) {
  return frame >= 0 && size_t(frame) * mel_bins < audio.features.size();
}

// The first convolution's input at that frame.
void copy_taps(const Audio& audio, int frame, int mel_bins, float* row) {
  for (int tap = frame - 1; tap <= frame + 1; ++tap, row += mel_bins) {
    if (has_frame(audio, tap, mel_bins))
      std::copy_n(&audio.features[size_t(tap) * mel_bins], mel_bins, row);
    else
      std::fill_n(row, mel_bins, 0.0f);
  }
}

}  // namespace

// Each position computes the three frames that it reads, although its neighbour reads one of them
// too. They then lie end to end as the second convolution's input, whichever positions are kept.
int64_t convolve(const Model& model, const Audio& audio, Worker& worker, Rows out) {
  const Matrix &first = *model.convolutions->first, &second = *model.convolutions->second;
  const int width = model.spec.width, bins = model.spec.mel_bins;
  const size_t padded = round_up(width, kRowPadding);
  std::atomic<int64_t> products = 0;
  worker.share_rows(out.count, [&](int top, int count, Scratch& scratch) {
    RowBuffer taps_buffer(first.inputs);
    const auto hidden = Buffer<float>::zeros(kSpanPositions * kConvTaps * padded);
    for (const int end = top + count; top < end; top += kSpanPositions) {
      const Rows span = out.slice(top, std::min(kSpanPositions, end - top));
      const int* positions = &audio.positions[top];
      const auto frame_of = [&](int row) {
        return kFramesPerPosition * positions[row / kConvTaps] + row % kConvTaps - 1;
      };
      const Rows taps = taps_buffer.rows(kConvTaps * span.count);
      for (int row = 0; row < taps.count; ++row) copy_taps(audio, frame_of(row), bins, taps[row]);
      const Rows frames = {hidden.data(), taps.count, padded};
      products += model.kernels.linear(first, taps, Epilogue::kGelu, frames, scratch);
      for (int row = 0; row < frames.count; ++row)
        if (!has_frame(audio, frame_of(row), bins)) std::fill_n(frames[row], padded, 0.0f);
      const Rows joined = {hidden.data(), span.count, kConvTaps * padded};
      products += model.kernels.linear(second, joined, Epilogue::kGelu, span, scratch);
      for (int row = 0; row < span.count; ++row) {
        const float* place = (*model.encoder.positions)[positions[row]];
        std::transform(span[row], span[row] + width, place, span[row], std::plus<>());
        std::fill(span[row] + width, span[row] + padded, 0.0f);
      }
    }
  });
  return products;
}

}  // namespace lenbeam
