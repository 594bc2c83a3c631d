from ..local import Local
from ..settings import DeviceSettings


class Devices(DeviceSettings):
    """Show the devices found, which are used, and why any is passed over."""

    def cli_cmd(self) -> None:
        with Local(**dict(self)) as pool:
            for device in pool.devices():
                print("{kind}: {name} ({platform} {driver})".format(**device))
                print(f"  {device['compute_units']} compute units, {device['memory'] / 2**30:.1f} GiB")
                print("  used" if device["used"] else f"  passed over: {device['reason']}")
