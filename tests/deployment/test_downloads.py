import io
import zipfile

import pytest

from flipbench.core.errors import FlipbenchError
from flipbench.deployment import downloads, uploads

BUNDLE = "/bundle-us-east-1.pem"


def fetch_tool(cache):
    return downloads.fetch_windows_tool(downloads.WINDOWS_TOOLS[0], cache)


def built(folder, relay=None):
    """Builds the uploads. Returns the certificates in the package, the assets' names, and what was said."""
    said = []
    uploads.build(folder, "us-east-1", relay, said.append)
    with zipfile.ZipFile(folder / "functions.zip") as package:
        bundle = package.read(downloads.CA_BUNDLE) if downloads.CA_BUNDLE in package.namelist() else None
    return bundle, sorted(path.name for path in (folder / "assets").rglob("*.*")), " ".join(said)


def test_a_tool_is_fetched_again_only_if_it_has_changed(site, data):
    for _ in range(2):
        fetch_tool(data)
    assert site.asked.count("/fio") == 1
    (data / "fio.msi").write_bytes(b"changed")
    assert fetch_tool(data).read_bytes() == b"installer"


def test_a_tool_without_its_published_hash_is_not_kept(site, data):
    site.pages["/fio"] = b"something else"
    with pytest.raises(FlipbenchError, match="not the published"):
        fetch_tool(data)
    assert not any(data.iterdir())


def test_a_download_that_breaks_off_says_where_to_put_the_file_by_hand(site, data):
    site.missing_bytes = 5
    with pytest.raises(FlipbenchError, match=r"could not be fetched.*save it as .*fio\.msi"):
        fetch_tool(data)
    assert not any(data.iterdir())


@pytest.mark.parametrize(("page", "why"), [(b"<html>Log in</html>", "did not return certificates"), (b"", "404")])
def test_only_certificates_are_taken_for_the_bundle(site, page, why):
    site.pages[BUNDLE] = page
    with pytest.raises(FlipbenchError, match=why):
        downloads.fetch_ca_bundle("us-east-1")


def test_a_build_holds_what_was_downloaded(site, small_package, data):
    bundle, assets, said = built(data)
    assert (bundle, assets, "Warning" in said) == (site.pages[BUNDLE], ["fio.msi", "runner.pyz"], False)


def test_downloads_that_fail_stop_nothing_and_say_who_needs_them(site, small_package, data):
    site.pages.clear()
    bundle, assets, said = built(data)
    assert (bundle, assets) == (None, ["runner.pyz"])
    assert "Windows clients need fio.msi" in said
    assert "cannot log in to FSx for ONTAP" in said


def test_an_update_whose_download_fails_keeps_the_deployed_certificates(aws, site, small_package, data):
    class Lambda:
        service = "lambda"

        def GetFunction(self, request):
            return {"Code": {"Location": f"http://127.0.0.1:{site.server_port}/{request['FunctionName']}"}}

    aws.add(Lambda())
    with zipfile.ZipFile(deployed := io.BytesIO(), "w") as package:
        package.writestr("functions/fsx-ca.pem", b"as deployed")
    site.pages = {"/flipbench-relay": deployed.getvalue()}
    assert built(data, "flipbench-relay")[0] == b"as deployed"


@pytest.mark.parametrize(
    ("region", "host"),
    [
        ("ap-northeast-1", "fsx-aws-certificates.s3.amazonaws.com"),
        ("us-gov-east-1", "fsx-aws-us-gov-certificates.s3.us-gov-west-1.amazonaws.com"),
        ("cn-northwest-1", "fsx-aws-cn-certificates.s3.cn-north-1.amazonaws.com.cn"),
    ],
)
def test_each_partition_has_its_own_site_for_the_bundle(region, host):
    assert downloads.ca_bundle_url(region) == f"https://{host}/bundle-{region}.pem"


def test_a_region_that_is_not_known_yet_is_refused_before_any_download(site):
    with pytest.raises(FlipbenchError, match="Set AWS_REGION"):
        downloads.fetch_ca_bundle("${Token[AWS.Region.4]}")
    assert site.asked == []
