{% import "screen.css" as css %}
{% set keys = "1234567890" %}
{# They lie under the numbers. Browsers switch tabs on Alt or Ctrl with a number, and a bare letter is soon typed by mistake. #}
{% set report_keys = "QWERTYUIOP" %}
<View className="screen pick">
  <Style>
    {{ css.shared() }}
    .pick { --columns: 5; --tile: max(150px, (100vh - 330px) / 2); }
    .pick:not(:has(.tiles .lsf-choice:nth-child(6))) { --columns: 4; --tile: max(150px, (100vh - 330px) * 0.85); }
    .pick .heading { display: grid; grid-template-columns: minmax(0, 1fr) auto; gap: 4px 16px; min-height: 76px; }
    .pick .sentence .lsf-htx-richtext { font-size: 24px; font-weight: 600; line-height: 1.25; }
    .pick .partner p { display: flex; gap: 10px; align-items: center; max-width: 460px; margin: 0 0 2px; font-size: 14px; line-height: 1.3; }
    .pick .partner p:has(span) { padding: 4px 8px; border-radius: 6px; background: #8882; }
    .pick .partner small { display: block; font-size: 12px; }
    .pick .partner img { height: 66px; max-width: 110px; object-fit: contain; }

    .pick .partner hr, .pick:has(.partner hr) .typing { display: none; }

    /* The picture of which the others are edits stands beside them. */
    .pick:has(.partner figure) { --columns: 2 !important; --tile: max(150px, (100vh - 330px) / 2) !important; display: grid; grid-template-columns: minmax(0, 2fr) minmax(0, 3fr); column-gap: 16px; align-content: start; }
    .pick:has(.partner figure):has(.tiles .lsf-choice:nth-child(6)) { --columns: 3 !important; }
    .pick:has(.partner figure) .heading { display: contents; }
    .pick:has(.partner figure) :is(.asking, .footer) { grid-column: 1 / -1; }
    .pick .partner:has(figure) .lsf-htx-richtext { display: flex; flex-direction: column-reverse; gap: 6px; }
    .pick .partner figure { margin: 4px 0 0; font-size: 14px; font-weight: 600; }
    .pick .partner figure img { display: block; width: 100%; max-width: none; height: calc(2 * var(--tile) - 40px); background: #8882; }
    .pick:has(.partner figure) .board { position: relative; }
    .pick:has(.partner figure) .board .zoom .lsf-choice:has(input[name=enlarge-first]) { display: contents; }
    .pick .board .zoom .lsf-choice:has(input[name=enlarge-first]) label { inset: 4px calc(100% + 20px) auto auto; white-space: nowrap; }
    {% set looking = ".pick:has(.zoom input[name=enlarge-first]:checked):has(.partner figure)" %}
    {{ looking }} .partner figure img { {{ css.enlarged() }} }
    {{ css.closing(looking ~ " .board") }}

    /* Three grids lie on one another: the pictures, and their two buttons. */
    .pick .board { display: grid; margin: 4px 0 6px; }
    .pick .board .layer { grid-area: 1 / 1; min-width: 0; }
    .pick .board .lsf-choices { display: grid !important; grid-template-columns: repeat(var(--columns), minmax(0, 1fr)); gap: 6px; margin: 0; }
    .pick .board .lsf-choice { position: relative; display: block; height: var(--tile); margin: 0; padding: 0; }
    .pick .board .lsf-choice__item { display: block; width: 100%; height: 100%; margin: 0; padding: 0; }
    .pick .board label::after, .pick .board :is(.ant-radio, .ant-checkbox) { display: none; }
    .pick .board label span { padding: 0; }

    .pick .tiles label { position: relative; display: block; width: 100%; height: 100%; margin: 0; border: 4px solid transparent; border-radius: 6px; background: #8882; }
    .pick .tiles img { position: absolute; inset: 0; width: 100%; height: 100%; padding: inherit; object-fit: contain; }
    .pick .tiles .lsf-hint { position: absolute; top: 0; left: 0; margin: 0; padding: 5px 7px; font-size: 18px; line-height: 1; color: #fff; background: #222; }
    .pick .tiles .ant-radio-wrapper-checked { border-color: #0a7d35; background: #0a7d3544; }
    .pick .tiles .ant-radio-wrapper-checked .lsf-hint { background: #0a7d35; }
    .pick .tiles label:has(mark):not(.ant-radio-wrapper-checked) img { opacity: 0.4; }
    .pick .tiles mark { position: absolute; top: 0; right: 0; max-width: calc(100% - 34px); padding: 3px 7px; font-size: 14px; font-weight: 600; line-height: 18px; white-space: normal; color: #222; background: #ffd75e; }
    .pick .tiles .lsf-choice:last-child { grid-column: 1 / -1; height: 36px; }
    .pick .tiles .lsf-choice:last-child label { padding-left: 48px; font-size: 18px; line-height: 28px; }

    .pick :is(.zoom, .report) { pointer-events: none; }
    .pick .board :is(.zoom, .report) .lsf-choice, .pick :is(.zoom, .report) .lsf-hint { display: none; }
    .pick :is(.zoom, .report) label { position: absolute; bottom: 4px; margin: 0; padding: 3px 8px; font-size: 13px; line-height: 18px; color: #fff; background: #222; pointer-events: auto; }
    .pick :is(.zoom, .report) small { font-size: 12px; }
    .pick .zoom label { left: 4px; }
    .pick .report label { right: 4px; }
    .pick .report .lsf-choice:has(input:checked) { border: 4px solid #b3261e; border-radius: 6px; background: #4a1410; pointer-events: auto; }
    .pick .report .lsf-choice:has(input:checked)::before { content: "Say why, at the foot of this page. Your report is sent when you submit or skip."; position: absolute; inset: 30px 8px auto; font-size: 15px; line-height: 1.3; text-align: center; color: #fff; }
    .pick .report label:has(input:checked) { background: #b3261e; }
    {% for key in keys %}
    {% set picture = "img[alt$='" ~ key ~ "']" %}
    .pick:has(.tiles {{ picture|safe }}) .board :is(.zoom, .report) .lsf-choice:nth-child({{ loop.index }}) { display: block; }
    {% set looking = ".pick:has(.tiles " ~ picture ~ "):has(.zoom .lsf-choice:nth-child(" ~ loop.index ~ ") input:checked)" %}
    {{ looking|safe }} .tiles label:has({{ picture|safe }}) { {{ css.enlarged() }} }
    {{ css.closing(looking|safe ~ " .board") }}
    {% endfor %}
    {% set looking = ".pick:has(.tiles .ant-radio-wrapper-checked img):has(.zoom .lsf-choice:nth-child(11) input:checked)" %}
    {{ looking }} .tiles .ant-radio-wrapper-checked { {{ css.enlarged() }} }
    {{ css.closing(looking ~ " .board") }}

    .pick .why, .pick .next { display: none; }
    .pick :is(.keys, .next) .lsf-htx-richtext { font-size: 14px; line-height: 20px; }
    .pick:has(.typing input:focus) .next { display: block; }
    .pick:has(.typing input:focus) .keys { display: none; }
    .pick .why .lsf-hint { top: 0; margin: 0 10px 0 4px; font-size: 14px; text-transform: uppercase; color: inherit; }
    .pick:has(.report input:checked) .why { display: block; }
    .pick:has(.report input:checked) :is(.keys, .next) { display: none !important; }
    .pick .footer { display: grid; grid-template-columns: minmax(0, 1fr) minmax(0, 1fr); gap: 0 16px; align-items: center; }
    .pick .footer :is(.ant-form-item, .lsf-choices, .lsf-choice) { margin-top: 0; margin-bottom: 0; }
    {{ css.tab_to_box("none") }}

    @media (max-width: 700px) {
      .pick, .pick:not(:has(.tiles .lsf-choice:nth-child(6))) { --columns: 2; --tile: 150px; }
      .pick .heading, .pick .footer { grid-template-columns: minmax(0, 1fr); }
      .pick .sentence .lsf-htx-richtext { font-size: 19px; }
      .pick .keys, .pick .report small, .pick .zoom small { display: none; }
      .pick:has(.partner figure) { --tile: 150px !important; grid-template-columns: minmax(0, 1fr); }
      .pick .partner figure { display: flex; flex-direction: column-reverse; }
      .pick .partner figure img { height: 170px; }
      .pick .board .zoom .lsf-choice:has(input[name=enlarge-first]) label { inset: auto auto calc(100% + 8px) 4px; }
      .pick .partner:has(figure) .lsf-htx-richtext { flex-direction: column; }
    }
  </Style>
  <View className="heading">
    <View className="asking">
      <View className="sentence"><Text name="sentence" value="$sentence"/></View>
      <View className="note"><Text name="note" value="$note"/></View>
    </View>
    <View className="partner"><HyperText name="partner" value="$partner" inline="true" selectionEnabled="false"/></View>
  </View>
  <View className="board">
    <View className="layer tiles">
      <Choices name="pick" toName="sentence" value="$options" choice="single-radio" layout="inline" required="true"
               requiredMessage="Press a picture's key, or X if none fits."/>
    </View>
    <View className="layer report">
      <Choices name="report" toName="sentence" choice="multiple" layout="inline">
        {% for key in report_keys %}
        <Choice value="report-{{ loop.index }}" html="Report &lt;small&gt;Shift+{{ key }}&lt;/small&gt;" hotkey="shift+{{ key|lower }}"/>
        {% endfor %}
      </Choices>
    </View>
    <View className="layer zoom">
      <Choices name="zoom" toName="sentence" choice="single" layout="inline">
        {% for key in keys %}
        <Choice value="enlarge-{{ loop.index }}" html="Enlarge" hotkey="shift+{{ key }}"/>
        {% endfor %}
        <Choice value="Enlarge my pick" hotkey="z"/>
        <Choice value="close" html="Esc or a click closes this" hotkey="escape"/>
        <Choice value="enlarge-first" html="Enlarge &lt;small&gt;F&lt;/small&gt;" hotkey="f"/>
      </Choices>
    </View>
  </View>
  <View className="footer">
    <View className="typing">
      <TextArea name="query" toName="sentence" rows="1" maxSubmissions="1" editable="true"
                placeholder="To search again: X, Tab, your words, Enter, then Ctrl+Enter"/>
    </View>
    <View className="keys">
      <Text name="keys" value="A number picks · Shift+number enlarges · Ctrl+Enter submits"/>
    </View>
    <View className="next"><Text name="next" value="Press Enter when you have typed it. Then Ctrl+Enter submits."/></View>
    <View className="why">
      <Choices name="why" toName="sentence" choice="single" layout="inline">
        <Choice value="unsafe" html="It is unsafe" hotkey="u"/>
        <Choice value="private" html="It is private" hotkey="p"/>
        <Choice value="unfit" html="It is otherwise unfit" hotkey="o"/>
      </Choices>
    </View>
  </View>
</View>
