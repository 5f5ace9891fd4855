"""The analyses. Each gives a Report, and works host by host through `View.map`."""
