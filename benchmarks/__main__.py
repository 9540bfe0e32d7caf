from benchmarks.accuracy import accuracy

if __name__ == "__main__":
    accuracy()
