package com.example.sample;

import java.util.Arrays;

/** A 3 by 3 matrix. Its many doubles do not fit into the sixteen registers that short instructions reach. */
final class Matrix {
    private final double[] cells;

    private Matrix(double[] cells) {
        this.cells = cells;
    }

    static Matrix of(double a, double b, double c, double d, double e, double f, double g, double h, double i) {
        return new Matrix(new double[] {a, b, c, d, e, f, g, h, i});
    }

    Matrix times(Matrix other) {
        double[] product = new double[cells.length];
        for (int row = 0; row < 3; row++) {
            for (int column = 0; column < 3; column++) {
                for (int k = 0; k < 3; k++) {
                    product[3 * row + column] += cells[3 * row + k] * other.cells[3 * k + column];
                }
            }
        }
        return new Matrix(product);
    }

    double determinant() {
        return cells[0] * (cells[4] * cells[8] - cells[5] * cells[7])
                - cells[1] * (cells[3] * cells[8] - cells[5] * cells[6])
                + cells[2] * (cells[3] * cells[7] - cells[4] * cells[6]);
    }

    Matrix inverse() {
        double a = cells[0], b = cells[1], c = cells[2];
        double d = cells[3], e = cells[4], f = cells[5];
        double g = cells[6], h = cells[7], i = cells[8];
        double scale = 1 / determinant();
        return of(
                (e * i - f * h) * scale, (c * h - b * i) * scale, (b * f - c * e) * scale,
                (f * g - d * i) * scale, (a * i - c * g) * scale, (c * d - a * f) * scale,
                (d * h - e * g) * scale, (b * g - a * h) * scale, (a * e - b * d) * scale);
    }

    @Override
    public String toString() {
        return Arrays.toString(cells);
    }
}
