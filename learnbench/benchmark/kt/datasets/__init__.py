"""The KT dataset format, the simulator and one reader for each public dataset."""
