"""The /docs page in Chromium, with nothing but the server in reach."""

import shutil

from playwright.sync_api import expect, sync_playwright


def test_it_works_offline_and_tries_a_request_out(server):
    elsewhere, errors = [], []

    def keep_to_the_server(route):
        if route.request.url.startswith(f"{server.url}/"):
            route.continue_()
        else:
            elsewhere.append(route.request.url)
            route.abort()

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.route("**/*", keep_to_the_server)
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(f"{server.url}/docs")
        page.locator('[data-path="/v1/pool"]').click()
        page.get_by_role("button", name="Try it out").click()
        with page.expect_response(f"{server.url}/v1/pool") as reply:
            page.get_by_role("button", name="Execute").click()
        assert reply.value.json()["output"]["data"] == [6, 8, 14, 16]
        expect(page.locator(".live-responses-table")).to_contain_text('"indices"')
        expect(page.locator(".errors-wrapper")).to_have_count(0)
    assert (elsewhere, errors) == ([], [])
