"""What the `python` operator starts. It calls one function after another, until Node closes the channel."""

if __name__ == "__main__":
    import sys

    if sys.version_info < (3, 8):
        sys.exit("Taskflow needs Python 3.8 or later, and this is " + sys.version.split()[0] + ".")

    from taskflow._calls import serve

    serve(end_mark=b"\0" + sys.argv.pop(1).encode())
