package com.example.sample;

/** Evaluates integer expressions by precedence climbing. */
final class Calculator {
    private final String text;
    private int position;

    Calculator(String text) {
        this.text = text.replace(" ", "");
    }

    long evaluate() {
        long value = expression(1);
        if (position < text.length()) {
            throw new IllegalArgumentException("unexpected '" + text.charAt(position) + "' at " + position);
        }
        return value;
    }

    private char peek() {
        return position < text.length() ? text.charAt(position) : '\0';
    }

    private long expression(int weakest) {
        long left = operand();
        while (precedence(peek()) >= weakest) {
            char operator = text.charAt(position++);
            left = apply(operator, left, expression(precedence(operator) + 1));
        }
        return left;
    }

    private long operand() {
        if (peek() == '-') {
            position++;
            return -operand();
        }
        if (peek() == '(') {
            position++;
            long inner = expression(1);
            position++;
            return inner;
        }
        long value = 0;
        while (peek() >= '0' && peek() <= '9') {
            value = value * 10 + (text.charAt(position++) - '0');
        }
        return value;
    }

    private static int precedence(char operator) {
        switch (operator) {
            case '+':
            case '-':
                return 1;
            case '*':
            case '/':
            case '%':
                return 2;
            case '^':
                return 3;
            default:
                return 0;
        }
    }

    private static long apply(char operator, long left, long right) {
        switch (operator) {
            case '+':
                return left + right;
            case '-':
                return left - right;
            case '*':
                return left * right;
            case '/':
                return left / right;
            case '%':
                return left % right;
            default:
                long power = 1;
                for (long i = 0; i < right; i++) {
                    power *= left;
                }
                return power;
        }
    }
}
