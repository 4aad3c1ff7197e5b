// Rotary positions, with the norm of each head that some models have before or after them.
// Its reference is `RotaryAttention.turned` in lenbeam/nn/transformer.py.

inline void turn_heads(float* heads, int count, int width, const Turn& turn) {
  const int half = width / 2;
  for (float* head = heads; head < heads + count * width; head += width) {
    // A turn keeps a head's length, so the norm's scale is the same before it and after it.
    Floats squares = {};
    for (int i = 0; turn.gain && i < width; i += kLanes)
      squares = fma(load(head + i), load(head + i), squares);
    const float scale =
        turn.gain ? 1 / std::sqrt(sum_of_lanes(squares)[0] / turn.unpadded_width + turn.epsilon)
                  : 1;
    const auto normed = [&](Floats x, int i, bool is_before) {
      return turn.gain && turn.gain_first == is_before ? x * scale * load(turn.gain + i) : x;
    };
    for (int i = 0; i < half; i += kLanes) {
      const Floats cos = load(turn.cosines + i), sin = load(turn.cosines + half + i);
      const Floats first = normed(load(head + i), i, true);
      const Floats second = normed(load(head + half + i), half + i, true);
      store(head + i, normed(fma(first, cos, -second * sin), i, false));
      store(head + half + i, normed(fma(second, cos, first * sin), half + i, false));
    }
  }
}
