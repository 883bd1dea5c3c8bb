import java.math.BigInteger;
import java.util.*;
import org.apache.commons.math3.analysis.*;
import org.apache.commons.math3.analysis.differentiation.*;
import org.apache.commons.math3.analysis.function.*;
import org.apache.commons.math3.analysis.integration.*;
import org.apache.commons.math3.analysis.interpolation.*;
import org.apache.commons.math3.analysis.polynomials.*;
import org.apache.commons.math3.analysis.solvers.*;
import org.apache.commons.math3.complex.*;
import org.apache.commons.math3.dfp.*;
import org.apache.commons.math3.distribution.*;
import org.apache.commons.math3.fitting.*;
import org.apache.commons.math3.fraction.*;
import org.apache.commons.math3.geometry.euclidean.threed.*;
import org.apache.commons.math3.geometry.euclidean.twod.PolygonsSet;
import org.apache.commons.math3.geometry.euclidean.twod.Vector2D;
import org.apache.commons.math3.geometry.euclidean.twod.hull.MonotoneChain;
import org.apache.commons.math3.geometry.partitioning.RegionFactory;
import org.apache.commons.math3.linear.*;
import org.apache.commons.math3.ml.clustering.*;
import org.apache.commons.math3.ml.distance.EuclideanDistance;
import org.apache.commons.math3.ode.*;
import org.apache.commons.math3.ode.nonstiff.*;
import org.apache.commons.math3.optim.*;
import org.apache.commons.math3.optim.linear.*;
import org.apache.commons.math3.optim.nonlinear.scalar.*;
import org.apache.commons.math3.optim.nonlinear.scalar.noderiv.*;
import org.apache.commons.math3.primes.Primes;
import org.apache.commons.math3.random.*;
import org.apache.commons.math3.special.*;
import org.apache.commons.math3.stat.*;
import org.apache.commons.math3.stat.correlation.*;
import org.apache.commons.math3.stat.descriptive.*;
import org.apache.commons.math3.stat.descriptive.rank.*;
import org.apache.commons.math3.stat.inference.*;
import org.apache.commons.math3.stat.regression.*;
import org.apache.commons.math3.transform.*;
import org.apache.commons.math3.util.*;

/** Exercises commons-math3 3.6.1: whole classes by reflection, and the large numerical algorithms on small problems. */
public class MathDriver {
    static final double[][] SYMMETRIC = {{4, 1, -2, 2}, {1, 5, 0, 1}, {-2, 0, 6, -2}, {2, 1, -2, 7}};
    static final double[][] GENERAL = {{1, -2, 3, 0.5}, {4, 0, -1, 2}, {-3, 5, 2, 1}, {0, 1, -4, 3}};
    static final double[] XS = {0, 1, 2.5, 3, 4.5, 6, 7, 8.5};
    static final double[] YS = {1, 3, 7.5, 8, 5, 2, 1.5, 1};
    static final UnivariateFunction CURVE = x -> x * x * x - 2 * x - FastMath.cos(x);

    static void numbers(Sweep sweep) throws Throwable {
        sweep.statics(12, FastMath.class, Gamma.class, Beta.class, Erf.class, BesselJ.class);
        sweep.statics(5, ArithmeticUtils.class, CombinatoricsUtils.class, Precision.class, MathArrays.class,
                MathUtils.class, Primes.class, ComplexUtils.class, PolynomialsUtils.class);
        for (double x : new double[] {1e22, -745.1, 709.7, Double.NaN, Double.NEGATIVE_INFINITY, Double.MIN_VALUE}) {
            sweep.show("extreme", () -> new double[] {FastMath.sin(x), FastMath.tan(x), FastMath.exp(x), FastMath.log(x),
                FastMath.pow(x, 0.3), FastMath.cbrt(x), FastMath.sinh(x), FastMath.expm1(x), FastMath.atan2(x, -x)});
        }
        DfpField field = new DfpField(16);
        for (Sweep.Task number : new Sweep.Task[] {
            () -> new Complex(0.3, -1.25), () -> new Quaternion(1, -2, 0.5, 3), () -> new Fraction(-22, 7),
            () -> new BigFraction(355, 113), () -> field.newDfp("0.8125"), () -> new DfpDec(field.newDfp("-12.5")),
            () -> new Decimal64(0.7), () -> new BigReal(2.5), () -> SparseGradient.createVariable(1, 0.4),
            () -> new DerivativeStructure(2, 3, 0, 0.6), () -> new PolynomialFunction(YS),
        }) {
            sweep.offer(number);
            sweep.methods(3, number);
        }
        sweep.objects(3, Logistic.class, Logit.class, Sinc.class, Gaussian.class, Sigmoid.class, HarmonicOscillator.class,
                ResizableDoubleArray.class, PolynomialFunctionLagrangeForm.class);
    }

    static void algebra(Sweep sweep) throws Throwable {
        for (Sweep.Task operand : new Sweep.Task[] {
            () -> new ArrayRealVector(GENERAL[0]), () -> new OpenMapRealVector(GENERAL[1]),
            () -> new Array2DRowRealMatrix(GENERAL), () -> new BlockRealMatrix(SYMMETRIC), () -> new DiagonalMatrix(GENERAL[2]),
        }) {
            sweep.offer(operand);
            sweep.methods(3, operand);
        }
        sweep.statics(2, MatrixUtils.class);
        for (double[][] cells : new double[][][] {SYMMETRIC, GENERAL}) {
            RealMatrix matrix = MatrixUtils.createRealMatrix(cells);
            sweep.methods(1, () -> new LUDecomposition(matrix));
            sweep.methods(1, () -> new RRQRDecomposition(matrix));
            sweep.methods(1, () -> new SingularValueDecomposition(matrix));
            sweep.methods(1, () -> new EigenDecomposition(matrix));
            sweep.methods(2, () -> new QRDecomposition(matrix).getSolver());
            sweep.show("cholesky", () -> new CholeskyDecomposition(matrix).getSolver().getInverse());
            sweep.show("symmlq", () -> new SymmLQ(50, 1e-10, true).solve((RealLinearOperator) matrix, new ArrayRealVector(GENERAL[0])));
        }
        Fraction[][] exact = {{new Fraction(1, 2), Fraction.ONE}, {Fraction.TWO, new Fraction(-1, 3)}};
        sweep.show("exact", () -> new FieldLUDecomposition<>(new BlockFieldMatrix<>(exact).power(3)).getSolver().getInverse());
        sweep.methods(3, () -> new FastFourierTransformer(DftNormalization.UNITARY));
        sweep.methods(3, FastHadamardTransformer::new);
        sweep.show("fft", () -> new FastFourierTransformer(DftNormalization.STANDARD).transform(CURVE, 0, 2, 64, TransformType.INVERSE));
    }

    static void geometry(Sweep sweep) throws Throwable {
        sweep.offer(() -> new Vector3D(1, -2, 0.5));
        sweep.offer(() -> new Vector3D(0.25, 3, 2));
        sweep.offer(() -> new Rotation(new Vector3D(1, 2, 3), 0.7, RotationConvention.VECTOR_OPERATOR));
        sweep.offer(() -> RotationOrder.XYZ);
        sweep.offer(() -> RotationOrder.ZXZ);
        sweep.objects(3, Vector3D.class, Rotation.class, Plane.class, Line.class, SphericalCoordinates.class);
        List<Vector2D> points = new ArrayList<>();
        for (int i = 0; i < XS.length; i++) points.add(new Vector2D(XS[i], YS[i]));
        sweep.show("hull", () -> new MonotoneChain().generate(points).createRegion().getSize());
        sweep.show("polygons", () -> ((PolygonsSet) new RegionFactory<org.apache.commons.math3.geometry.euclidean.twod.Euclidean2D>()
                .xor(new PolygonsSet(0, 2, 0, 2, 1e-10), new PolygonsSet(1, 3, 1, 4, 1e-10))).getVertices());
        sweep.show("box", () -> new PolyhedronsSet(0, 1, 0, 2, 0, 3, 1e-10).translate(Vector3D.PLUS_J).getBarycenter());
    }

    static void statistics(Sweep sweep) throws Throwable {
        RandomGenerator[] generators = {new MersenneTwister(1), new Well512a(2), new Well44497b(3), new ISAACRandom(4)};
        for (RandomGenerator random : generators) {
            sweep.show("random", () -> new double[] {random.nextGaussian(), random.nextLong(), random.nextInt(1000)});
        }
        RandomGenerator random = generators[0];
        for (Object distribution : new Object[] {
            new BetaDistribution(random, 2, 3), new CauchyDistribution(random, 1, 2), new ChiSquaredDistribution(random, 3),
            new ExponentialDistribution(random, 2), new FDistribution(random, 5, 6), new GammaDistribution(random, 0.7, 2),
            new LogNormalDistribution(random, 0, 1), new NormalDistribution(random, 1, 2), new TDistribution(random, 5),
            new TriangularDistribution(random, 0, 1, 4), new WeibullDistribution(random, 1.5, 2), new LevyDistribution(random, 0, 1),
            new BinomialDistribution(random, 20, 0.3), new HypergeometricDistribution(random, 30, 10, 8),
            new PascalDistribution(random, 4, 0.4), new PoissonDistribution(random, 55, 1e-12, 1000), new ZipfDistribution(random, 9, 1.2),
        }) {
            sweep.methods(3, () -> distribution);
        }
        sweep.statics(3, StatUtils.class);
        sweep.methods(2, () -> new DescriptiveStatistics(YS));
        sweep.objects(3, Percentile.class, TTest.class, ChiSquareTest.class, GTest.class, MannWhitneyUTest.class,
                WilcoxonSignedRankTest.class, PearsonsCorrelation.class, SpearmansCorrelation.class, KendallsCorrelation.class);
        SimpleRegression line = new SimpleRegression();
        MillerUpdatingRegression miller = new MillerUpdatingRegression(2, true);
        PSquarePercentile median = new PSquarePercentile(50);
        List<DoublePoint> cloud = new ArrayList<>();
        for (int i = 0; i < 40; i++) {
            double x = random.nextDouble(), z = random.nextGaussian(), y = 3 * x - z + random.nextDouble();
            line.addData(x, y);
            miller.addObservation(new double[] {x, z}, y);
            median.increment(y);
            cloud.add(new DoublePoint(new double[] {x, y}));
        }
        sweep.methods(1, () -> line);
        sweep.methods(2, miller::regress);
        sweep.show("median", median::getResult);
        sweep.show("k-means", () -> new KMeansPlusPlusClusterer<DoublePoint>(3, 20, new EuclideanDistance(), random).cluster(cloud));
        sweep.show("dbscan", () -> new DBSCANClusterer<DoublePoint>(0.4, 2).cluster(cloud));
        sweep.show("kolmogorov", () -> new KolmogorovSmirnovTest().kolmogorovSmirnovTest(new NormalDistribution(random, 3, 2), YS));
    }

    static void calculus(Sweep sweep) {
        for (UnivariateSolver solver : new UnivariateSolver[] {
            new BisectionSolver(), new BrentSolver(), new BracketingNthOrderBrentSolver(), new IllinoisSolver(),
            new MullerSolver(), new MullerSolver2(), new PegasusSolver(), new RiddersSolver(), new SecantSolver(),
        }) {
            sweep.show("root", () -> solver.solve(200, CURVE, 0.5, 3));
        }
        sweep.show("roots", () -> new LaguerreSolver().solveAllComplex(YS, 0));
        for (UnivariateIntegrator integrator : new UnivariateIntegrator[] {
            new RombergIntegrator(), new SimpsonIntegrator(), new IterativeLegendreGaussIntegrator(5, 1e-8, 1e-8),
        }) {
            sweep.show("integral", () -> integrator.integrate(10000, CURVE, 0, 2));
        }
        for (UnivariateInterpolator interpolator : new UnivariateInterpolator[] {
            new SplineInterpolator(), new AkimaSplineInterpolator(), new LoessInterpolator(0.7, 2), new NevilleInterpolator(),
            new DividedDifferenceInterpolator(),
        }) {
            sweep.show("interpolation", () -> interpolator.interpolate(XS, YS).value(3.7));
        }
        double[] axis = {0, 1, 2, 4};
        sweep.show("bicubic", () -> new BicubicInterpolator().interpolate(axis, axis, GENERAL).value(1.3, 1.6));
        sweep.show("tricubic", () -> new TricubicInterpolator()
                .interpolate(axis, axis, axis, new double[][][] {GENERAL, SYMMETRIC, GENERAL, GENERAL}).value(1.3, 1.6, 1.1));
        WeightedObservedPoints observed = new WeightedObservedPoints();
        for (int i = 0; i < XS.length; i++) observed.add(XS[i], YS[i]);
        for (AbstractCurveFitter fitter : new AbstractCurveFitter[] {
            PolynomialCurveFitter.create(3), GaussianCurveFitter.create(), HarmonicCurveFitter.create().withMaxIterations(50),
        }) {
            sweep.show("fit", () -> fitter.fit(observed.toList()));
        }
    }

    static void differentialEquations(Sweep sweep) {
        FirstOrderDifferentialEquations pendulum = new FirstOrderDifferentialEquations() {
            @Override
            public int getDimension() {
                return 2;
            }

            @Override
            public void computeDerivatives(double time, double[] state, double[] rates) {
                rates[0] = state[1];
                rates[1] = -FastMath.sin(state[0]);
            }
        };
        for (FirstOrderIntegrator integrator : new FirstOrderIntegrator[] {
            new EulerIntegrator(0.1), new MidpointIntegrator(0.1), new GillIntegrator(0.2), new LutherIntegrator(0.2),
            new ClassicalRungeKuttaIntegrator(0.2), new ThreeEighthesIntegrator(0.2), new HighamHall54Integrator(1e-6, 1, 1e-6, 1e-6),
            new DormandPrince54Integrator(1e-6, 1, 1e-6, 1e-6), new DormandPrince853Integrator(1e-6, 1, 1e-8, 1e-8),
            new GraggBulirschStoerIntegrator(1e-6, 1, 1e-8, 1e-8), new AdamsBashforthIntegrator(4, 1e-6, 1, 1e-5, 1e-5),
            new AdamsMoultonIntegrator(4, 1e-6, 1, 1e-5, 1e-5),
        }) {
            sweep.show(integrator.getName(), () -> {
                ContinuousOutputModel path = new ContinuousOutputModel();
                integrator.addStepHandler(path);
                integrator.integrate(pendulum, 0, new double[] {1, 0}, 3, new double[2]);
                path.setInterpolatedTime(1.234);
                return new double[][] {path.getInterpolatedState(), path.getInterpolatedDerivatives()};
            });
        }
        FirstOrderFieldDifferentialEquations<Decimal64> decay = new FirstOrderFieldDifferentialEquations<Decimal64>() {
            @Override
            public int getDimension() {
                return 1;
            }

            @Override
            public void init(Decimal64 start, Decimal64[] state, Decimal64 end) {}

            @Override
            public Decimal64[] computeDerivatives(Decimal64 time, Decimal64[] state) {
                return new Decimal64[] {time.subtract(state[0])};
            }
        };
        Decimal64Field field = Decimal64Field.getInstance();
        for (FirstOrderFieldIntegrator<Decimal64> integrator : Arrays.<FirstOrderFieldIntegrator<Decimal64>>asList(
                new LutherFieldIntegrator<>(field, new Decimal64(0.25)), new DormandPrince853FieldIntegrator<>(field, 1e-6, 1, 1e-8, 1e-8),
                new DormandPrince54FieldIntegrator<>(field, 1e-6, 1, 1e-6, 1e-6), new AdamsMoultonFieldIntegrator<>(field, 3, 1e-6, 1, 1e-4, 1e-4))) {
            sweep.show(integrator.getName(), () -> {
                ContinuousOutputFieldModel<Decimal64> path = new ContinuousOutputFieldModel<>();
                integrator.addStepHandler(path);
                FieldODEState<Decimal64> start = new FieldODEState<>(Decimal64.ZERO, new Decimal64[] {Decimal64.ONE});
                integrator.integrate(new FieldExpandableODE<>(decay), start, new Decimal64(2));
                return path.getInterpolatedState(new Decimal64(0.9));
            });
        }
    }

    static void optimisers(Sweep sweep) {
        MultivariateFunction valley = x -> 10 * FastMath.pow(x[1] - x[0] * x[0], 2) + FastMath.pow(1 - x[0], 2) + x[2] * x[2];
        OptimizationData[] problem = {new MaxEval(5000), new ObjectiveFunction(valley), GoalType.MINIMIZE, new InitialGuess(new double[] {-1, 1, 0.5})};
        SimpleBounds bounds = new SimpleBounds(new double[] {-30, -30, 0.25}, new double[] {30, 30, 60});
        Object[][] methods = {
            {new BOBYQAOptimizer(7), bounds},
            {new PowellOptimizer(1e-6, 1e-8)},
            {new SimplexOptimizer(1e-6, 1e-8), new NelderMeadSimplex(3)},
            {new SimplexOptimizer(1e-3, 1e-4), new MultiDirectionalSimplex(3)},
            {new CMAESOptimizer(15, 0, true, 0, 2, new Well512a(5), false, null), bounds,
                new CMAESOptimizer.Sigma(new double[] {1, 1, 1}), new CMAESOptimizer.PopulationSize(6)},
        };
        for (Object[] method : methods) {
            OptimizationData[] data = Arrays.copyOf(problem, problem.length + method.length - 1);
            System.arraycopy(method, 1, data, problem.length, method.length - 1);
            sweep.show("minimum", () -> ((MultivariateOptimizer) method[0]).optimize(data));
        }
        sweep.show("linear programme", () -> new SimplexSolver().optimize(new LinearObjectiveFunction(new double[] {3, 5}, 1),
                new LinearConstraintSet(new LinearConstraint(new double[] {3, 2}, Relationship.LEQ, 18)),
                GoalType.MAXIMIZE, new NonNegativeConstraint(true)));
    }

    public static void main(String[] arguments) throws Throwable {
        Sweep sweep = new Sweep("main", "random", "regularizedBeta", "shuffle");
        sweep.offer(() -> BigInteger.valueOf(6));
        sweep.offer(() -> "1.25");
        sweep.offer(Sin::new);
        numbers(sweep);
        algebra(sweep);
        geometry(sweep);
        statistics(sweep);
        calculus(sweep);
        differentialEquations(sweep);
        optimisers(sweep);
        sweep.print();
    }
}
