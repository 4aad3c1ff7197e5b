// One row's step of an SSRU. Its reference is `Recurrence` in lenbeam/nn/transformer.py.

inline void recur(const float* gates, int width, const float* before, float* cells, float* out) {
  for (int i = 0; i < width; i += kLanes) {
    const Floats candidate = load(gates + i), last = before ? load(before + i) : Floats{};
    const Floats cell = candidate + times_sigmoid(last - candidate, load(gates + width + i));
    store(cells + i, cell);
    store(out + i, load(out + i) + max(Floats{}, cell));
  }
}
