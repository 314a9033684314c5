use correlay::{
    Millis,
    feel::{Expression, Value},
    model::{Schedule, Timer},
};
use jiff::Timestamp;

type Form = fn(Expression) -> Timer;

fn parse(form: Form, value: Value) -> Result<Schedule, String> {
    Schedule::parse(&form(Expression::constant(value.clone())), &value)
}

fn at(text: &str) -> Millis {
    format!("{text}:00Z").parse::<Timestamp>().unwrap().as_millisecond()
}

/// The first four times that a timer is due, in UTC, after being stored and read back.
fn due(form: Form, text: &str, set_at: &str) -> String {
    let stored = postcard::to_vec(&parse(form, Value::text(text)).unwrap()).unwrap();
    let (schedule, set_at): (Schedule, _) = (postcard::from_bytes_exact(&stored).unwrap(), at(set_at));
    let times = std::iter::successors(schedule.first(set_at), |&now| schedule.next(set_at, now));
    let shown =
        times.take(4).map(|time| Timestamp::from_millisecond(time).unwrap().strftime("%m-%d %H:%M").to_string());
    shown.collect::<Vec<_>>().join(", ")
}

#[test]
fn durations_and_dates_are_due_once() {
    assert_eq!(due(Timer::Duration, "P1M1DT1H", "2027-01-31T00:00"), "03-01 01:00");
    assert_eq!(due(Timer::Duration, "-PT1H", "2027-01-31T00:00"), "01-31 00:00");
    for date in [
        "2027-07-01T10:00:00Z",
        "2027-07-01T12:00+02:00",
        "2027-07-01T12:00:00@Europe/Berlin",
        "2027-07-01T12:00:00+02:00[Europe/Berlin]",
        "2027-07-01T10:00:00",
    ] {
        assert_eq!(due(Timer::Date, date, "2027-01-01T00:00"), "07-01 10:00", "{date}");
    }
    assert_eq!(due(Timer::Date, "2020-01-01", "2027-01-05T00:00"), "01-05 00:00");
}

#[test]
fn feel_values_serve_as_well_as_text() {
    let first = |form, text| parse(form, Value::temporal(text).unwrap()).unwrap().first(0);
    assert_eq!(first(Timer::Duration, "P1DT0.5S"), Some(86_400_500));
    assert_eq!(first(Timer::Date, "1970-01-01T02:00:00+01:00"), Some(3_600_000));
}

#[test]
fn a_cycle_repeats_as_often_as_it_says() {
    let cycle = |text| due(Timer::Cycle, text, "2027-01-01T00:00");
    assert_eq!(cycle("R2/PT10M"), "01-01 00:10, 01-01 00:20");
    assert_eq!(cycle("R0/PT10M"), "");
    assert_eq!(cycle("R/2027-01-31T09:00:00Z/P1M"), "01-31 09:00, 02-28 09:00, 03-31 09:00, 04-30 09:00");
    assert_eq!(cycle("R2/2027-01-02T09:00:00Z/P1D"), "01-02 09:00, 01-03 09:00");
    // A start that has passed is due at once, and then on its grid.
    assert_eq!(cycle("R3/2020-01-01T09:00:00Z/P1D"), "01-01 00:00, 01-01 09:00, 01-02 09:00");
}

#[test]
fn local_times_hold_across_daylight_saving() {
    let spring = |text| due(Timer::Cycle, text, "2027-03-26T12:00");
    let nine = "03-27 08:00, 03-28 07:00, 03-29 07:00, 03-30 07:00";
    for text in [
        "R/2027-03-27T09:00:00+01:00[Europe/Berlin]/P1D",
        "0 9 * * * Europe/Berlin",
        "CRON_TZ=Europe/Berlin 0 0 9 * * ?",
    ] {
        assert_eq!(spring(text), nine, "{text}");
    }
    // 02:30 does not exist on 28 March, and comes twice on 31 October: either way the timer fires once.
    assert_eq!(spring("30 2 * * * Europe/Berlin"), "03-27 01:30, 03-28 01:00, 03-29 00:30, 03-30 00:30");
    assert_eq!(
        due(Timer::Cycle, "30 2 * * * Europe/Berlin", "2027-10-30T12:00"),
        "10-31 00:30, 11-01 01:30, 11-02 01:30, 11-03 01:30"
    );
}

#[test]
fn cron_has_five_fields_or_six() {
    let cron = |text| due(Timer::Cycle, text, "2027-01-01T00:00");
    assert_eq!(cron("0 0/20 * * * *"), "01-01 00:20, 01-01 00:40, 01-01 01:00, 01-01 01:20");
    assert_eq!(cron("0 9 * * MON-FRI"), "01-01 09:00, 01-04 09:00, 01-05 09:00, 01-06 09:00");
    assert_eq!(cron("0 0 9 1-7 * MON"), "01-04 09:00, 02-01 09:00, 03-01 09:00, 04-05 09:00");
    assert_eq!(cron("@daily"), "01-02 00:00, 01-03 00:00, 01-04 00:00, 01-05 00:00");
}

#[test]
fn after_downtime_a_cycle_goes_on_at_the_next_point_of_its_grid() {
    let mut random = fastrand::Rng::with_seed(3);
    for text in [
        "R/PT7H",
        "R/P1M",
        "R40/P1M3DT5H",
        "R/1999-10-31T02:30:00[America/New_York]/P9D",
        "0 4 29 * * Australia/Lord_Howe",
    ] {
        let (schedule, set_at) = (parse(Timer::Cycle, Value::text(text)).unwrap(), at("2027-01-31T10:00"));
        let grid: Vec<_> =
            std::iter::successors(schedule.first(set_at), |&now| schedule.next(set_at, now)).take(100).collect();
        for _ in 0..200 {
            let now = random.i64(grid[0]..grid[grid.len() - 1]);
            assert_eq!(schedule.next(set_at, now), grid.iter().copied().find(|&point| point > now), "{text} at {now}");
        }
    }
}

#[test]
fn what_is_no_schedule_is_refused() {
    for text in
        ["R/PT0S", "R/-PT1H", "Rx/PT1H", "PT1H", "R/soon/PT1H", "* * * *", "0 0 30 2 *", "0 9 * * * Europe/Nowhere"]
    {
        assert!(parse(Timer::Cycle, Value::text(text)).is_err(), "{text}");
    }
    assert!(parse(Timer::Duration, Value::Null).unwrap_err().starts_with("null is not an ISO 8601 duration"));
}
