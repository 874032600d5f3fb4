import pytest

from priorly.model.data import Scale
from priorly.service.store import state
from tests.service.files.service import Service, json_lines, zipped

HEADER = "user,item,rating,date\n"
GOODREADS = (
    "Book Id,Title,Author,ISBN,My Rating,Average Rating,Date Read,Date Added\n"
    '11,"Salt, Again",A. Writer,"=""0000000011""",4,3.71,2024/08/08,2024/08/01\n'
    '12,Unopened,B. Writer,"=""""",0,4.20,,2024/09/01\n'
    '13,Long Ago,B. Writer,"=""""",1,4.20,,2024/09/02\n'
)
IMDB = (
    "Const,Your Rating,Date Rated,Title,IMDb Rating,Year,Genres\n"
    'tt1,10,2024-08-08,One,6.1,1999,"Crime, Drama"\ntt2,1,2024-08-09,Two,8.0,,Drama\ntt3,7,2024-08-09,Three,8.0,,\n'
)
LETTERBOXD = "Date,Name,Year,Letterboxd URI,Rating\n2024-08-08,One,1999,https://boxd.it/a,0.5\n"
DIARY = "Date,Name,Year,Letterboxd URI,Rating,Rewatch\n2024-08-08,One,1999,https://boxd.it/entry,3,\n"


def values_of(service):
    return [value for value, _ in service.ratings().values()]


def scale_of(service):
    with service.database.reading() as connection:
        return state.get_scale(connection)


def test_counts_are_true_and_importing_twice_changes_nothing(database):
    service = Service(database)
    service.load(HEADER + "a,same,3,2021-01-01\na,changed,3,2021-01-01\na,newer,3,2022-01-01\na,timed,3,2021-01-01\n")
    content = HEADER + (
        "a,same,3,2021-01-01\na,changed,4,2021-06-01\na,newer,1,2021-06-01\na,timed,1,\n"
        "a,new,1,2021-06-01\na,new,2,2021-01-01\na,blank,,\n,,,\na,bad,great,\n"
    )
    first = service.load(content, skip_bad=True)
    assert (first.created, first.updated, first.unchanged) == (1, 1, 3)
    assert (first.skipped, first.unrated, first.repeated, first.bad) == (3, 1, 1, 1)
    assert first.bad_rows == ["line 10: the rating 'great' is not a number"]
    assert values_of(service) == [3, 4, 3, 3, 1]
    assert list(service.items()) == ["same", "changed", "newer", "timed", "new"]
    with database.reading() as connection:
        before = state.count_data(connection), state.shared_revisions(connection)
        second = service.load(content, skip_bad=True)
        assert (second.created, second.updated, second.unchanged) == (0, 0, 5)
        assert (state.count_data(connection), state.shared_revisions(connection)) == before


def test_a_dry_run_counts_and_stores_nothing(database):
    service = Service(database)
    summary = service.load(IMDB, user="me", scale="1:10", dry_run=True)
    assert (summary.created, summary.items.created, summary.dry_run) == (3, 3, True)
    assert service.load_items("id,title\na,A\n", dry_run=True).created == 1
    assert (service.ratings(), service.items(), scale_of(service)) == ({}, {}, Scale(0.5, 5))


def test_bad_rows_are_counted_and_the_first_few_named(service):
    message = service.refusal(HEADER + "a,b,3,\n" + "a,c,great,\n" * 8)
    for part in ("8 bad rows", "line 3: the rating 'great'", "line 7", "and 3 more", "--skip-bad"):
        assert part in message
    assert "No row is good" in service.refusal(HEADER + "a,c,great,\n", skip_bad=True)


def test_a_ten_point_file_needs_its_scale(service):
    content = '"1";"a";"0"\n"1";"b";"9"\n"2";"\\"c\\"";"10"\n"2";"d";"0.0"\n'
    message = service.refusal(content)
    assert "--scale 0:10" in message
    assert "--unrated 0" in message
    assert service.load(content, scale="1:10", unrated="0").unrated == 2
    assert (service.ratings(), scale_of(service)) == ({("1", "b"): (9, None), ("2", '"c"'): (10, None)}, Scale(1, 10))
    assert "would strand 2" in service.refusal("3,a,1\n", scale="1:5")


@pytest.mark.parametrize("scale", ["5", "5:1", "a:b", "nan:5", "1:inf"])
def test_a_scale_that_makes_no_sense_is_refused(service, scale):
    assert "scale" in service.refusal("a,b,3\n", scale=scale)


def test_a_comma_is_a_decimal_mark_unless_the_scale_reaches_a_thousand(service):
    service.load("user;item;rating\na;b;4,125\na;c;−1,5\n", scale="-10:10")
    assert values_of(service) == [4.125, -1.5]
    assert "--decimal" in service.refusal("user;item;rating\na;b;4,125\n", scale="-10:5000")


def test_one_persons_file_needs_a_user_and_no_other_takes_one(service):
    assert "--user" in service.refusal(GOODREADS)
    assert "leave out --user" in service.refusal(HEADER + "a,b,3,\n", user="me")
    assert "the parameter user=ID" in service.refusal(GOODREADS, over_http=True)


def test_goodreads_gives_own_ratings_and_titles_and_zero_is_unrated(service):
    assert service.load(GOODREADS, user="me").unrated == 1
    assert service.ratings() == {("me", "11"): (4, "2024-08-08T00:00:00Z"), ("me", "13"): (1, "2024-09-02T00:00:00Z")}
    assert service.items()["11"] == {"title": "Salt, Again", "hidden": False, "features": {"author": "A. Writer"}}


@pytest.mark.parametrize(
    ("content", "scale", "expected", "rescaled"),
    [(IMDB, None, [5, 0.5, 3.5], True), (IMDB, "0:10", [10, 1, 7], False), (GOODREADS, "1:10", [7.75, 1], True)],
    ids=["ten on five", "ten on ten", "five on ten"],
)
def test_a_known_export_is_rescaled_where_it_does_not_fit(service, content, scale, expected, rescaled):
    summary = service.load(content, user="me", scale=scale)
    assert values_of(service) == expected
    assert any("rescaled" in note for note in summary.notes) == rescaled


def test_a_known_export_removes_nothing_from_the_catalogue(service):
    service.load_items("id,year\ntt2,2001\n")
    service.load(IMDB, user="me")
    assert service.feature("year") == [2001, 1999, None]
    assert service.feature("genres") == [["Drama"], ["Crime", "Drama"], None]


def test_letterboxd_is_read_from_its_zip(service):
    members = {"deleted/ratings.csv": LETTERBOXD.replace("/a", "/gone"), "diary.csv": DIARY, "ratings.csv": LETTERBOXD}
    service.load(zipped(members), user="me")
    assert service.ratings() == {("me", "https://boxd.it/a"): (0.5, "2024-08-08T00:00:00Z")}
    assert service.items()["https://boxd.it/a"]["title"] == "One"
    assert "diary entries" in service.refusal(DIARY, user="me")


@pytest.mark.parametrize(
    "content",
    [
        json_lines(
            {
                "rating": 4.0,
                "title": "Fine",
                "asin": "x",
                "parent_asin": "B000000001",
                "user_id": "A12345678Z",
                "timestamp": 1611878400000,
            }
        ),
        json_lines(
            {
                "reviewerID": "A12345678Z",
                "asin": "B000000001",
                "overall": 4.0,
                "helpful": [0, 1],
                "reviewTime": "01 02, 2021",
                "unixReviewTime": 1611878400,
            }
        ),
        "B000000001,A12345678Z,4.0,1611878400\n",
        "A12345678Z,B000000001,4.0,1611878400\n",
    ],
    ids=["2023", "2014", "item first", "user first"],
)
def test_amazon_reviews(service, content):
    service.load(content)
    assert service.ratings() == {("A12345678Z", "B000000001"): (4, "2021-01-29T00:00:00Z")}
    assert service.items()["B000000001"]["title"] is None


@pytest.mark.parametrize(
    "members",
    [
        {
            "ml/ratings.csv": "userId,movieId,rating,timestamp\n1,2,4.0,964982703\n",
            "ml/tags.csv": "userId,movieId,tag\n",
            "ml/movies.csv": "movieId,title,genres\n2,Café: Two (1995),Action|War\n3,Three,(no genres listed)\n",
        },
        {
            "ml/ratings.dat": "1::2::4::964982703\n",
            "ml/users.dat": "1::F::1::10::48067\n",
            "ml/movies.dat": "2::Café: Two (1995)::Action|War\n3::Three::\n".encode("latin-1"),
        },
        {
            "ml/u.data": "1\t2\t4\t964982703\n",
            "ml/u1.base": "9\t9\t1\t964982703\n",
            "ml/u.item": f"2|Café: Two (1995)|01-Jan-1995||url|0|1{'|0' * 15}|1|0\n3|Three||||1{'|0' * 18}\n",
        },
    ],
    ids=["latest", "1m", "100k"],
)
def test_a_movielens_zip_brings_ratings_and_items(service, members):
    assert service.load(zipped(members)).items.created == 2
    assert service.ratings() == {("1", "2"): (4, "2000-07-30T18:45:03Z")}
    assert [(item["title"], item["features"]) for item in service.items().values()] == [
        ("Café: Two (1995)", {"genres": ["Action", "War"], "year": 1995}),
        ("Three", {}),
    ]


def test_bad_items_in_a_zip_keep_its_ratings_out_too(service):
    assert "items.csv has 1 bad row" in service.refusal(
        zipped({"ratings.csv": "a,b,3\n", "items.csv": "id,title\n,B\nc,C\n"})
    )


def test_the_summary_names_the_columns_that_were_taken_and_missed(service):
    notes = " ".join(service.load("member,film,score,seen\na,b,3,2021-01-29\n").notes)
    assert "user from 'member', item from 'film', rating from 'score'" in notes
    assert "No times were read. If one of 'seen'" in notes
