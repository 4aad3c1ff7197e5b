from lenbeam.formats.splice import Edit, Splicer, spliced


def test_edits_come_in_any_order_and_insertions_keep_theirs():
    edits = [Edit(5, 5, "!"), Edit(0, 2, "X"), Edit(0, 0, "<"), Edit(0, 0, "("), Edit(3, 4, "")]
    assert spliced("abcde", edits) == "<(Xce!"


def test_the_ranges_of_utf_8_count_bytes():
    assert spliced("é a é".encode(), [Edit(3, 4, "ö")]) == "é ö é"


def test_a_copy_has_the_edits_that_begin_in_its_range():
    splicer = Splicer("abcdef", [Edit(0, 1, "A"), Edit(2, 3, "C"), Edit(4, 4, "+")])
    assert (splicer.copy(2, 4), splicer.copy(4, 6)) == ("Cd", "+ef")


def test_an_outer_edit_wins_over_those_within_it():
    inner = [Edit(1, 2, "B"), Edit(3, 4, "D"), Edit(5, 6, "F")]
    copy = Splicer("abcdef", inner).copy
    swapped = Edit(1, 5, copy(3, 5) + copy(1, 3))
    assert spliced("abcdef", [*inner, swapped]) == "aDeBcF"
