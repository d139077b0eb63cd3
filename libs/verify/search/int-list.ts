/** A growable list of 32-bit integers. A typed array holds them, so they are outside the JavaScript heap. */
export class IntList {
  data = new Int32Array(1024);
  length = 0;

  push(value: number): void {
    if (this.length === this.data.length) this.reserve(1);
    this.data[this.length++] = value;
  }

  reserve(more: number): void {
    if (this.length + more <= this.data.length) return;
    const data = new Int32Array(Math.ceil((this.length + more) * 1.5));
    data.set(this.data.subarray(0, this.length));
    this.data = data;
  }
}
