package com.example.sample;

import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;

/** An account that never goes below zero. */
final class Ledger implements Iterable<String> {
    private final List<Long> amounts = new ArrayList<>();
    private long balance;
    private int attempts;

    Ledger(long opening) {
        book(opening);
    }

    boolean book(long amount) {
        synchronized (amounts) {
            try {
                if (balance + amount < 0) {
                    return false;
                }
                balance += amount;
                return amounts.add(amount);
            } finally {
                attempts++;
            }
        }
    }

    @Override
    public Iterator<String> iterator() {
        return new Iterator<String>() {
            private int next;
            private long running;

            @Override
            public boolean hasNext() {
                return next < amounts.size();
            }

            @Override
            public String next() {
                long amount = amounts.get(next++);
                running += amount;
                return next + " of " + attempts + ": " + amount + " leaves " + running + " of " + balance;
            }
        };
    }
}
