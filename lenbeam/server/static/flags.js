// What each of a translation's flags means, for somebody who has not read the manual.

const MEANINGS = {
  length_cap: "The translation may be unfinished.",
  unknown_source: "Some of the text is in letters that the translator cannot read, so it was left as it is.",
  long_sentence: "A very long sentence was translated in parts. Check that they fit together.",
  too_short: "The translation is unusually short, or lacks a number. Something may be missing.",
  loop: "The translation may repeat itself.",
  span_guessed: "A name, a link or a placeholder may be in the wrong place.",
  budget_missed: "This translation is longer than your limit on characters.",
  untranslated: "Some of the text was copied and not translated.",
  unfaithful: "The translation may say something else, or leave a part out.",
  term_missed: "A term of your glossary is missing from the translation.",
  wrong_language: "The text seems to be in another language than it was read as. Check the language.",
  length_missed: "The translation does not have the length that was asked for.",
};

export const meaningOf = (flag) => MEANINGS[flag] ?? "Please check this translation.";
