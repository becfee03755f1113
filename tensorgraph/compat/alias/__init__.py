"""The folder that `tensorgraph run` puts on PYTHONPATH, so that the program and its children find our `mindspore`."""
