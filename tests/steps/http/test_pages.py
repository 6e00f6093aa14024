import pytest

from support.web import Reply, workflow

BY_CURSOR = {"items": "${{ page.rows }}", "next": "${{ {'after': page.after} }}"}
BY_URL = {"items": "page.rows", "next": "page.next"}


def linked(items, link):
    return Reply(items, headers={"Link": f'</first>; rel="first", <{link}>; rel="next last"'})


def test_link_headers_join_pages_into_one_list(project, web, elsewhere):
    web.on("/list", linked([1, "007"], "?page=2"), linked([], f"{elsewhere.url}/rest"))
    elsewhere.on("/rest", Reply([None, 12345678901234567890]))
    result = project.result(workflow(url=f"{web.url}/list", paginate=True, auth={"bearer": "token"}))
    assert result == [1, "007", None, 12345678901234567890]
    assert web.requests[1].target == "/list?page=2"
    sent = [request.headers["Authorization"] for request in web.requests + elsewhere.requests]
    assert sent == ["Bearer token", "Bearer token", None]


@pytest.mark.parametrize("end", [None, ""])
def test_a_map_from_next_merges_into_the_query(project, web, end):
    web.on("/", Reply({"rows": [1], "after": "a b"}), Reply({"rows": [2], "after": end}))
    paginate = {**BY_CURSOR, "max_pages": 2}
    assert project.result(workflow(url=web.url, query={"size": 1}, paginate=paginate)) == [1, 2]
    assert web.requests[1].query == {"size": ["1"], "after": ["a b"]}


@pytest.mark.parametrize("end", [None, ""])
def test_next_may_give_a_url(project, web, end):
    web.on("/", Reply({"rows": [1], "next": "/more"}))
    web.on("/more", Reply({"rows": None, "next": end}))
    assert project.result(workflow(url=web.url, paginate=BY_URL)) == [1]
    assert len(web.requests) == 2


@pytest.mark.parametrize(
    ("replies", "paginate", "code", "words"),
    [
        ([linked([1], "?p=2"), linked([2], "?p=3")], {"max_pages": 2}, "too_many_pages", "more than 2 pages"),
        ([Reply({"rows": [1], "after": "a"})], BY_CURSOR, "too_many_pages", "already fetched"),
        ([Reply({"rows": [1], "total": 1})], True, "bad_page", "rows, total"),
        ([Reply({"rows": [1], "next": "abc"})], BY_URL, "bad_page", "not a URL"),
        ([Reply({"rows": [1], "next": 2})], BY_URL, "bad_page", "paginate.next gave 2"),
        ([Reply(b"<html>")], True, "bad_page", "<html>"),
    ],
)
def test_a_list_is_never_cut_short_silently(project, web, replies, paginate, code, words):
    web.on("/", *replies)
    error = project.error(workflow(url=web.url, paginate=paginate))
    assert error["code"] == code
    assert words in error["message"]


@pytest.mark.parametrize(("before", "data"), [([], {"why": "down"}), ([linked([1], "?p=2")], [1])])
def test_a_failed_page_leaves_its_body_or_the_items_so_far(project, web, before, data):
    web.on("/", *before, Reply({"why": "down"}, 503))
    read = "[steps.it.error.code, steps.it.status_code, steps.it.data]"
    result = project.result(workflow(read, url=web.url, paginate=True, on_error="continue"))
    assert result == ["http_status", 503, data]


@pytest.mark.parametrize(
    ("header", "target"),
    [
        ('</more?sort=a;b,c>; rel="next", </last>; rel="last"', "/more?sort=a;b,c"),
        ('</first>; title="rel=next, <x>"; rel=first,</more>; title="a=b;c"; rel=next', "/more"),
        ('<more>; REL="Next"', "/more"),
        ("/more; rel='next'", "/more"),
    ],
)
def test_a_link_header_is_followed_however_it_is_spelt(project, web, header, target):
    web.on("/list", Reply([1], headers={"Link": header}))
    web.on("/more", Reply([2]))
    assert project.result(workflow(url=f"{web.url}/list", paginate=True)) == [1, 2]
    assert web.requests[1].target == target
