package com.example.sample;

/** Runs every part of the sample without the Android framework. */
public class Main {
    static String describe(String expression) {
        try {
            return expression + " = " + new Calculator(expression).evaluate();
        } catch (ArithmeticException | IllegalArgumentException e) {
            return expression + " fails at line " + e.getStackTrace()[0].getLineNumber() + ": " + e.getMessage();
        }
    }

    public static void main(String[] arguments) {
        for (String expression : new String[] {"6 * (3 + 4)", "2 ^ 40 % 1000 - -1", "1 / (2 - 2)", "3 $ 4"}) {
            System.out.println(describe(expression));
        }

        Ledger ledger = new Ledger(100);
        for (long amount : new long[] {250, -300, -75, 40}) {
            System.out.println(amount + (ledger.book(amount) ? " is booked" : " is refused"));
        }
        for (Object entry : ledger) {
            System.out.println(entry);
        }

        Matrix turn = Matrix.of(0, -1, 0, 1, 0, 0, 0, 0, 1);
        Matrix shift = Matrix.of(1, 0, 2.5, 0, 1, -4, 0, 0, 2);
        Matrix both = turn.times(shift);
        System.out.println(both + " has determinant " + both.determinant() + " and inverse " + both.inverse());
    }
}
